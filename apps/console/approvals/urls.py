from django.urls import path

from apps.console.approvals import views

app_name = "approvals"
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("decided/", views.inbox, {"decided": True}, name="decided"),
    path("<int:pk>/", views.review, name="review"),
    path("<int:pk>/reject/", views.reject, name="reject"),
    path("<int:pk>/check/", views.check, name="check"),
]
