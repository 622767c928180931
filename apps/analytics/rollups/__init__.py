"""Figures per hour, day, week or month, declared once and computed by either engine."""
