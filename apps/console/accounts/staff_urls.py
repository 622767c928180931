from django.urls import path

from apps.console.accounts import staff_views

app_name = "staff"
urlpatterns = [
    path("", staff_views.index, name="index"),
    path("invite/", staff_views.invite, name="invite"),
    path("two-step/required/", staff_views.set_policy, {"required": True}, name="require"),
    path("two-step/optional/", staff_views.set_policy, {"required": False}, name="relax"),
    path("<int:pk>/", staff_views.person, name="person"),
    path("<int:pk>/on/", staff_views.switch, {"active": True}, name="switch_on"),
    path("<int:pk>/off/", staff_views.switch, {"active": False}, name="switch_off"),
    path("<int:pk>/reset-password/", staff_views.reset_password, name="reset_password"),
    path("<int:pk>/reset-two-step/", staff_views.reset_device, name="reset_device"),
]
