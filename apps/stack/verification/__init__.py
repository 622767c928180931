"""`bulkhead verify`: evidence that the running installation keeps its surfaces apart."""
