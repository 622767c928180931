from tests.grid.conftest import crm

__all__ = ["crm"]
