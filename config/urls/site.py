from django.urls import path, re_path

from apps.core.views import health, ready
from apps.site.slugs import FILE_NAME, SLUG
from apps.site.views import answering, reading

urlpatterns = [
    re_path(rf"^(?P<slug>{SLUG})/$", reading.page),
    path("", reading.index),
    path("-/view", answering.beacon),
    path("-/feedback", answering.feedback),
    path("-/comment", answering.comment),
    path("-/health", health),
    path("-/ready", ready),
    path("robots.txt", reading.robots),
    path("sitemap.xml", reading.sitemap),
    re_path(rf"^(?P<slug>{SLUG})/(?P<name>{FILE_NAME})$", reading.download),
    re_path(rf"^(?P<slug>{SLUG})$", reading.page_without_slash),
]

handler404 = reading.not_found
handler500 = reading.failed
