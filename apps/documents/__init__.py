"""Markdown, its front matter, and folders of pages that link to each other."""
