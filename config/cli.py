"""The `bulkhead` command."""

import sys
from importlib import import_module


def main() -> None:
    if sys.argv[1:2] == ["pi"]:
        import_module("apps.harness.cli").main(sys.argv[2:])
