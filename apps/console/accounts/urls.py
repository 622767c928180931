from django.urls import path

from apps.console.accounts import entering, views

app_name = "accounts"
urlpatterns = [
    path("", views.account, name="account"),
    path("password/", views.change_password, name="password"),
    path("email/", views.change_email, name="email"),
    path("log-out-elsewhere/", views.log_out_elsewhere, name="log_out_elsewhere"),
    path("two-step/", views.enrol, name="enrol"),
    path("two-step/codes/", views.renew_codes, name="codes"),
    path("two-step/off/", views.turn_off, name="turn_off"),
    path("code/", entering.second_step, name="second_step"),
    path("forgot/", entering.forgot, name="forgot"),
    path("link/", entering.follow_link, name="link"),
]
