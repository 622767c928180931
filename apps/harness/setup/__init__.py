"""What pi is set up with: providers, models, keys, defaults, packages and profiles."""
