from django.urls import path

from apps.analytics.views import traffic

app_name = "analytics"
urlpatterns = [path("", traffic.show, name="traffic")]
