"""Secret addresses from which a spreadsheet fetches one table or query as CSV."""
