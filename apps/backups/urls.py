from django.urls import path

from apps.backups import views

app_name = "backups"
urlpatterns = [
    path("", views.index, name="index"),
    path("create/", views.start, {"verb": "start-backup"}, name="create"),
    path("check/", views.start, {"verb": "start-backup-check"}, name="check"),
    path("<int:number>/restore/", views.restore_table, name="restore_table"),
]
