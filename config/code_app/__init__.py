"""The Django project around one code app. It loads nothing of the Console's."""
