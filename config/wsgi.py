"""The web entry point. DJANGO_SETTINGS_MODULE picks the surface, and has no default."""

from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()
