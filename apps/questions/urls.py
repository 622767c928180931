from django.urls import path

import apps.tables.urls  # noqa: F401 (it registers the converter)
from apps.questions import views

app_name = "questions"
urlpatterns = [
    path("sql/", views.run, name="sql"),
    path("questions/", views.index, name="index"),
    path("questions/<int:number>/", views.run, name="show"),
    path("questions/<int:number>/delete/", views.delete, name="delete"),
    path("tables/<table:name>/summary/", views.summary, name="summary"),
]
