from django.urls import path

from apps.backups import errands, views

app_name = "backups"
urlpatterns = [
    path("", views.index, name="index"),
    path("create/", views.start, {"procedure": errands.start_backup}, name="create"),
    path("check/", views.start, {"procedure": errands.start_check}, name="check"),
    path("<int:number>/restore/", views.restore_table, name="restore_table"),
]
