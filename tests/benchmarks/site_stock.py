"""The site benchmark's baseline: a page as `django-admin startproject` would serve it."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.shortcuts import get_object_or_404, render
from django.urls import path

from apps.core.surfaces import Database, Role
from config.settings.base import databases

PAGE = "<!doctype html><title>{{ page.title }}</title><h1>{{ page.title }}</h1>{{ page.body|safe }}"
LOADER = ("django.template.loaders.locmem.Loader", {"page.html": PAGE})
CONNECTION = databases(Role.OWNER, Database.SITE)[Database.SITE.alias]

settings.configure(
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": CONNECTION | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": False}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "apps.site"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [("django.template.loaders.cached.Loader", [LOADER])]},
        }
    ],
)
application = get_wsgi_application()


def page(request, slug):
    from apps.site.models import LivePage

    return render(request, "page.html", {"page": get_object_or_404(LivePage, slug=slug)})


urlpatterns = [path("<slug:slug>/", page)]
