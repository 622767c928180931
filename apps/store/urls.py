from django.urls import path, re_path

from apps.store import views

app_name = "store"
urlpatterns = [
    path("notices/", views.notice_list, name="notices"),
    path("notices/read/", views.read_notice, name="read"),
    path("notices/read-all/", views.read_all_notices, name="read_all"),
    path("lineage/", views.lineage_list, name="origins"),
    re_path(r"^lineage/(?P<name>[\s\S]+)/$", views.lineage_detail, name="lineage"),
    path("switches/", views.switch_history, name="switches"),
    path("switches/<slug:snapshot>/", views.roll_back, name="rollback"),
    path("store/", views.namespaces, name="namespaces"),
    path("store/keys/", views.keys, name="keys"),
    path("store/value/", views.value, name="value"),
    path("store/dry-run/", views.start_dry_run, name="dry_run"),
]
