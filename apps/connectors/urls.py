from django.urls import path, re_path

from apps.connectors import views
from apps.system.api.protocol import NAME_PATTERN

NAME = f"(?P<name>{NAME_PATTERN})"


app_name = "connectors"
urlpatterns = [
    path("connectors/", views.connector_list, name="index"),
    path("connectors/-/add/", views.edit_connector, name="add"),
    re_path(rf"^connectors/{NAME}/$", views.connector_detail, name="show"),
    re_path(rf"^connectors/{NAME}/change/$", views.edit_connector, name="change"),
    re_path(rf"^connectors/{NAME}/remove/$", views.remove_connector, name="remove"),
    path("syncs/", views.sync_list, name="syncs"),
    path("syncs/add/", views.edit_sync, name="add_sync"),
    path("syncs/<int:pk>/", views.sync_detail, name="sync"),
    path("syncs/<int:pk>/change/", views.edit_sync, name="change_sync"),
    path("syncs/<int:pk>/run/", views.run_sync, name="run_sync"),
    path("syncs/<int:pk>/switch/", views.switch_sync, name="switch_sync"),
    path("syncs/<int:pk>/remove/", views.remove_sync, name="remove_sync"),
    path("secrets/", views.secret_list, name="secrets"),
    path("secrets/-/add/", views.add_secret, name="add_secret"),
    re_path(rf"^secrets/{NAME}/$", views.rotate_secret, name="rotate_secret"),
    re_path(rf"^secrets/{NAME}/remove/$", views.remove_secret, name="remove_secret"),
    path("audit/", views.audit, name="audit"),
    path("audit/export/", views.export_audit, name="export"),
    path("audit/verify/", views.verify_audit, name="verify"),
]
