from django.urls import path

from apps.stack import views

app_name = "sessions"
urlpatterns = [path("", views.index, name="index"), path("<int:pid>/end/", views.end, name="end")]
