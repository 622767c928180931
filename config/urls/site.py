from django.urls import path, re_path

from apps.core.views import health, ready
from apps.site import views
from apps.site.slugs import FILE_NAME, SLUG

urlpatterns = [
    re_path(rf"^(?P<slug>{SLUG})/$", views.page),
    path("", views.index),
    path("-/view", views.beacon),
    path("-/feedback", views.feedback),
    path("-/comment", views.comment),
    path("-/health", health),
    path("-/ready", ready),
    path("robots.txt", views.robots),
    path("sitemap.xml", views.sitemap),
    re_path(rf"^(?P<slug>{SLUG})/(?P<name>{FILE_NAME})$", views.download),
    re_path(rf"^(?P<slug>{SLUG})$", views.page_without_slash),
]

handler404 = views.not_found
handler500 = views.failed
