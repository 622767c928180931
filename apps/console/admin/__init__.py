from apps.console.admin import cards, sidebar, staff

__all__ = ["cards", "sidebar", "staff"]
