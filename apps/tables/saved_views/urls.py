from django.urls import path

from apps.tables.saved_views import views

app_name = "saved_views"
urlpatterns = [
    path("views/save/", views.save, name="save"),
    path("views/<int:number>/", views.show, name="show"),
    path("views/<int:number>/export/", views.export, name="export"),
    path("views/<int:number>/delete/", views.delete, name="delete"),
]
