from django import template

from apps.core import schedule_words

register = template.Library()
register.filter("schedule", schedule_words.describe)
