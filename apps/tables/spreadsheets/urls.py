from django.urls import path

from apps.tables.spreadsheets import actions, views

app_name = "spreadsheets"
urlpatterns = [
    path("spreadsheets/", views.index, name="index"),
    path("spreadsheets/add/", views.add, name="add"),
    path("spreadsheets/<int:number>/revoke/", views.revoke, name="revoke"),
    path(actions.PATH, views.data, name="data"),
]
