"""The one inbox. A feature declares a `kinds.RequestKind`, and files with `workflow.ask`."""
