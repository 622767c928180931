from django import template

from apps.tables.views.import_wording import worded

register = template.Library()
register.filter(worded)
