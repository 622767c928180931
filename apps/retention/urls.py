from django.urls import path

from apps.retention import views
from apps.retention.admin import PolicyAdmin

app_name = "retention"
urlpatterns = [
    path("", PolicyAdmin.as_view(), name="index"),
    path("add/", views.add, name="add"),
    path("<int:policy_id>/", views.policy, name="policy"),
    path("<int:policy_id>/run/", views.run, name="run"),
    path("<int:policy_id>/switch/", views.switch, name="switch"),
    path("<int:policy_id>/remove/", views.remove, name="remove"),
]
