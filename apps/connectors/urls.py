from django.urls import path, re_path

from apps.connectors.views import audit, connectors, secrets, syncs
from apps.system.api.protocol import NAME_PATTERN

NAME = f"(?P<name>{NAME_PATTERN})"


app_name = "connectors"
urlpatterns = [
    path("connectors/", connectors.index, name="index"),
    path("connectors/-/add/", connectors.add, name="add"),
    re_path(rf"^connectors/{NAME}/$", connectors.show, name="show"),
    re_path(rf"^connectors/{NAME}/change/$", connectors.change, name="change"),
    re_path(rf"^connectors/{NAME}/remove/$", connectors.remove, name="remove"),
    path("syncs/", syncs.index, name="syncs"),
    path("syncs/add/", syncs.edit, name="add_sync"),
    path("syncs/<int:pk>/", syncs.show, name="sync"),
    path("syncs/<int:pk>/change/", syncs.edit, name="change_sync"),
    path("syncs/<int:pk>/run/", syncs.run, name="run_sync"),
    path("syncs/<int:pk>/switch/", syncs.switch, name="switch_sync"),
    path("syncs/<int:pk>/remove/", syncs.remove, name="remove_sync"),
    path("secrets/", secrets.index, name="secrets"),
    path("secrets/-/add/", secrets.add, name="add_secret"),
    re_path(rf"^secrets/{NAME}/$", secrets.rotate, name="rotate_secret"),
    re_path(rf"^secrets/{NAME}/remove/$", secrets.remove, name="remove_secret"),
    path("audit/", audit.index, name="audit"),
    path("audit/export/", audit.export, name="export"),
    path("audit/verify/", audit.start_verifying, name="verify"),
]
