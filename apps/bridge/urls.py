from django.urls import path

from apps.bridge import admin

app_name = "bridge"
urlpatterns = [
    path("comments/", admin.CommentAdmin.as_view(), name="comments"),
    path("comments/decide/", admin.reject_all, name="reject_all"),
    path("comments/write/", admin.write, name="write"),
]
