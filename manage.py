#!/usr/bin/env python3
"""The same program as the `bulkhead` command."""

from config.cli import main

if __name__ == "__main__":
    main()
