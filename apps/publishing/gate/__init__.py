"""What stands between app tables and a page: the grants, and a search of the finished page."""
