from django.urls import path

from apps.console import views

app_name = "console"
urlpatterns = [
    path("find/", views.find, name="find"),
    path("waiting/", views.waiting, name="waiting"),
    path("isolation/", views.isolation_report, name="isolation"),
    path("isolation/verify/", views.verify_now, name="verify"),
    path("jobs/", views.scheduled_jobs, name="jobs"),
    path("jobs/switch/", views.switch_job, name="switch_job"),
    path("work/<int:pk>/", views.work_progress, name="work"),
]
