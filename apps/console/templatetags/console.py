from django import template

from apps.core import schedules

register = template.Library()
register.filter("schedule", schedules.describe)
