"""The one inbox. A feature declares a `kinds.Kind`, and files requests with `asking.ask`."""
