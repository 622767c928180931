from importlib import import_module

import django

django.setup()
# Loading a module is what declares its verbs.
for name in ("code_apps.deploy_requests", "downloads", "files", "notes", "spending"):
    import_module(f"apps.workspace.{name}")
import_module("apps.workspace.service.server").serve()
