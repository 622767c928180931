import hashlib
import io
import os
import subprocess
import sys

import pytest

from apps.core import inputs
from apps.core.errors import Refusal
from apps.tables.reading import ReadOptions, limits, read_file
from tests.tables.reading.tables import read, refusal

CONTENT = "n,x\n1,é\n".encode() + b"2,b\n" * 500


def test_a_pipe_is_read_and_hashed():
    reader, writer = os.pipe()
    os.write(writer, CONTENT)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe, read_file(pipe, "-") as dataset:
        assert (dataset.rows, dataset.preview(1)) == (501, [["1", "é"]])
        assert dataset.sha256 == hashlib.sha256(CONTENT).hexdigest()


def test_what_was_checked_is_loaded_even_if_the_file_then_changes(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(CONTENT)
    with path.open("rb") as file, read_file(file, path.name) as dataset:
        path.write_bytes(b"other")
        assert b"".join(dataset.chunks()) == CONTENT.removeprefix(b"n,x\n")


def test_progress_rises_to_the_end(small_blocks):
    scanned, sent = [], []
    with read_file(io.BytesIO(CONTENT), "a.csv", progress=lambda *p: scanned.append(p)) as dataset:
        list(dataset.chunks(lambda *p: sent.append(p)))
    for steps, total in ((scanned, len(CONTENT)), (sent, 501)):
        assert len(steps) > 3
        assert steps == sorted(steps)
        assert steps[-1] == (total, total)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"\n\n", "empty"),
        (b",,\n,,\n", "empty"),
        (b"\xd0\xcf\x11\xe0", ".xls"),
        (b"<!DOCTYPE html>", "web page"),
    ],
)
def test_what_is_not_a_table_is_refused_for_what_it_is(content, reason):
    assert reason in refusal(content)


def test_the_limits_on_size_and_width_are_named(monkeypatch):
    assert "1,500 columns" in refusal(",".join(f"c{n}" for n in range(1501)))
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    assert "which is the limit" in refusal(CONTENT)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"date_order": "dym"}, "--date-order"),
        ({"delimiter": "ab"}, "--delimiter"),
        ({"encoding": "hex"}, "--encoding"),
        ({"timezone": "Mars/Olympus"}, "--timezone"),
        ({"types": {"x": "int; DROP TABLE t"}}, "--type"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, named):
    with pytest.raises(Refusal, match=named):
        inputs.build(ReadOptions, options)


def test_type_takes_a_name_or_a_header_and_nothing_else():
    assert read("Unit Price\n1\n", types={"Unit Price": "DECIMAL(9, 2)"}).types == ["numeric(9,2)"]
    assert '"unit_price"' in refusal("Unit Price\n1\n", types={"price": "text"})


def test_importing_the_packages_loads_neither_django_nor_polars():
    code = "import sys, apps.tables.reading, apps.tables.writing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"django", "polars", "xlsxwriter"} & set(loaded)
