from django.urls import path

from apps.connectors.admin import audit, connectors, secrets
from apps.console import navigation, pages
from apps.console.navigation import Entry, Section

pages.mount(
    "",
    "connectors",
    [
        path("connectors/", connectors.index, name="index"),
        path("connectors/-/add/", connectors.add, name="add"),
        path("connectors/<slug:name>/", connectors.show, name="show"),
        path("connectors/<slug:name>/change/", connectors.change, name="change"),
        path("connectors/<slug:name>/remove/", connectors.remove, name="remove"),
        path("secrets/", secrets.index, name="secrets"),
        path("secrets/-/add/", secrets.add, name="add_secret"),
        path("secrets/<slug:name>/", secrets.rotate, name="rotate_secret"),
        path("secrets/<slug:name>/remove/", secrets.remove, name="remove_secret"),
        path("audit/", audit.index, name="audit"),
        path("audit/export/", audit.export, name="export"),
        path("audit/verify/", audit.start_verifying, name="verify"),
    ],
)
navigation.add(
    Entry(Section.OPERATIONS, 24, "Connectors", "cable", "connectors:index"),
    Entry(Section.OPERATIONS, 25, "Secrets", "lock", "connectors:secrets"),
    Entry(Section.OPERATIONS, 26, "Connector audit", "receipt_long", "connectors:audit"),
)
