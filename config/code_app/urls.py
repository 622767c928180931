from pathlib import Path

from django.urls import include, path
from django.views.static import serve

from apps.core.views import health
from config.code_app.settings import CODE_APP, CODE_APP_FOLDER

_static = Path(CODE_APP_FOLDER, CODE_APP, "static")

urlpatterns = [
    path("-/health", health),
    path(f"apps/{CODE_APP}/static/<path:path>", serve, {"document_root": _static}),
    path(f"apps/{CODE_APP}/", include(f"{CODE_APP}.urls")),
]
