from django.urls import path

from apps.api import views

app_name = "api"
urlpatterns = [path("", views.explorer, name="explorer")]
