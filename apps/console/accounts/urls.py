from django.urls import include, path

from apps.console.accounts import admin, login, views

account = [
    path("", views.account, name="account"),
    path("password/", views.change_password, name="password"),
    path("email/", views.change_email, name="email"),
    path("log-out-elsewhere/", views.log_out_elsewhere, name="log_out_elsewhere"),
    path("two-step/", views.enrol, name="enrol"),
    path("two-step/codes/", views.renew_codes, name="codes"),
    path("two-step/off/", views.turn_off, name="turn_off"),
    path("code/", login.second_step, name="second_step"),
    path("forgot/", login.forgot, name="forgot"),
    path("link/", login.follow_link, name="link"),
]
staff = [
    path("", admin.StaffAdmin.as_view(), name="index"),
    path("invite/", admin.invite, name="invite"),
    path("two-step/required/", admin.set_policy, {"required": True}, name="require"),
    path("two-step/optional/", admin.set_policy, {"required": False}, name="relax"),
    path("<int:pk>/", admin.person, name="person"),
    path("<int:pk>/on/", admin.switch, {"active": True}, name="switch_on"),
    path("<int:pk>/off/", admin.switch, {"active": False}, name="switch_off"),
    path("<int:pk>/reset-password/", admin.reset_password, name="reset_password"),
    path("<int:pk>/reset-two-step/", admin.reset_device, name="reset_device"),
]
urlpatterns = [
    path("account/", include((account, "accounts"))),
    path("staff/", include((staff, "staff"))),
    path("unsent/<slug:secret>/", views.unsent, name="unsent"),
]
