"""Questions: SQL that is typed or put together by clicking, with its chart, saved under a name."""
