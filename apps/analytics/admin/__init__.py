from django.urls import path

from apps.analytics.admin import traffic
from apps.console import navigation, pages
from apps.console.navigation import Entry, Section

pages.mount("traffic/", "analytics", [path("", traffic.show, name="traffic")])
navigation.add(Entry(Section.SITE, 60, "Traffic", "monitoring", "analytics:traffic"))
