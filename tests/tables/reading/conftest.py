import pytest

from apps.tables.reading import source, spool


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few kilobytes cross as many block boundaries as a large file does."""
    monkeypatch.setattr(source, "CHUNK_BYTES", 256)
    monkeypatch.setattr(spool, "BLOCK_BYTES", 256)
