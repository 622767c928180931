from django.urls import path

from apps.bridge.views import comments

app_name = "bridge"
urlpatterns = [
    path("comments/", comments.queue, name="comments"),
    path("comments/decide/", comments.decide, name="decide"),
    path("comments/write/", comments.write, name="write"),
]
