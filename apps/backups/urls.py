from django.urls import path

from apps.backups import views

app_name = "backups"
urlpatterns = [
    path("", views.index, name="index"),
    path("create/", views.create, name="create"),
    path("check/", views.check, name="check"),
    path("<int:number>/restore/", views.restore_table, name="restore_table"),
]
