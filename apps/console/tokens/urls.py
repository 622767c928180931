from django.urls import path

from apps.console.tokens import views

app_name = "tokens"
urlpatterns = [
    path("", views.index, name="index"),
    path("add/", views.add, name="add"),
    path("revoke/", views.revoke, name="revoke"),
]
