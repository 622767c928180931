from django.urls import path

from apps.console.approvals import views
from apps.console.approvals.admin import DecidedAdmin, InboxAdmin

app_name = "approvals"
urlpatterns = [
    path("", InboxAdmin.as_view(), name="inbox"),
    path("decided/", DecidedAdmin.as_view(), name="decided"),
    path("<int:pk>/", views.review, name="review"),
    path("<int:pk>/reject/", views.reject, name="reject"),
    path("<int:pk>/check/", views.check, name="check"),
]
