from django.urls import path

from apps.retention import views

app_name = "retention"
urlpatterns = [
    path("", views.index, name="index"),
    path("add/", views.add, name="add"),
    path("<int:policy_id>/", views.policy, name="policy"),
    path("<int:policy_id>/run/", views.run, name="run"),
    path("<int:policy_id>/switch/", views.switch, name="switch"),
    path("<int:policy_id>/remove/", views.remove, name="remove"),
]
