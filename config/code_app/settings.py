"""One frozen code app, as the site or as the agent. The loader names it in the environment."""

import sys

from apps.core.surfaces import Account, Database, Role
from config import paths
from config.settings.base import *
from config.settings.base import THIRD_PARTY_DATABASES, databases, env, secret_key

CODE_APP = env.str("BULKHEAD_APP_NAME")
CODE_APP_FOLDER = env.str("BULKHEAD_APP_FOLDER")
MAIN_DATABASE = Database(env.str("BULKHEAD_APP_DATABASE"))
THIRD_PARTY_DATABASES[CODE_APP] = MAIN_DATABASE
sys.path.append(CODE_APP_FOLDER)

if env.str("BULKHEAD_APP_SURFACE") == "site":
    SURFACE = Account.SITE
    # site_db says whether the site is open.
    DATABASES = databases(Role.SITE, Database.SITE, MAIN_DATABASE)
    _options = f"-c search_path=public,app_{CODE_APP}"
    INSTALLED_APPS = ["apps.core", "apps.bridge", "apps.site"]
    MIDDLEWARE = ["config.code_app.site.AppAdmissionMiddleware"]
else:
    SURFACE = Account.AGENT
    DATABASES = databases(Role.AGENT, MAIN_DATABASE)
    _options = f"-c role={Role.APPS} -c search_path={CODE_APP}"
    INSTALLED_APPS = ["apps.core"]
    MIDDLEWARE = ["config.code_app.middleware.StaffMiddleware"]

DATABASES[MAIN_DATABASE.alias]["OPTIONS"]["options"] += f" {_options} -c statement_timeout=30s"
# Apps are many and mostly idle, and must not use up the connections of all the rest.
for _database in DATABASES.values():
    _database["CONN_MAX_AGE"] = 0

SECRET_KEY = secret_key(SURFACE)
INSTALLED_APPS += ["django.contrib.humanize", CODE_APP]
MIDDLEWARE += [
    "config.code_app.middleware.SameOriginMiddleware",
    "django.middleware.common.CommonMiddleware",
    "apps.core.views.PlainOverloadMiddleware",
]
ROOT_URLCONF = "config.code_app.urls"
STATIC_URL = f"/apps/{CODE_APP}/static/"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
