SEARCH_SOURCES = ["apps.questions.views.findable"]
