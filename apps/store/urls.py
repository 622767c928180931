from django.urls import path, re_path

from apps.store.views import browser, lineage, notices, switches

app_name = "store"
urlpatterns = [
    path("notices/", notices.show, name="notices"),
    path("notices/read/", notices.read, name="read"),
    path("notices/read-all/", notices.read_all, name="read_all"),
    path("lineage/", lineage.index, name="origins"),
    re_path(r"^lineage/(?P<name>[\s\S]+)/$", lineage.show, name="lineage"),
    path("switches/", switches.history, name="switches"),
    path("switches/<slug:snapshot>/", switches.roll_back, name="rollback"),
    path("store/", browser.namespaces, name="namespaces"),
    path("store/keys/", browser.keys, name="keys"),
    path("store/value/", browser.value, name="value"),
    path("store/dry-run/", browser.start_dry_run, name="dry_run"),
]
