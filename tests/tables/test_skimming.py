"""A large, plain file is checked while it is loaded, and gives what a full reading gives."""

import hashlib
import io

import pytest

from apps.core.errors import Refusal
from apps.tables.reading import read_file, source, spool
from apps.tables.reading.dataset import Surprise

HEADER = "n,name,paid,day\n"
ROWS = [f"{n},Item é{n},{n}.50,2026-01-{n % 28 + 1:02}\n" for n in range(1, 601)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 512)
    monkeypatch.setattr(spool, "BLOCK_BYTES", 512)


def with_line(line, at=100):
    return (HEADER + "".join(ROWS[:at])).encode() + line + "".join(ROWS[at:]).encode()


def outcome(content, skim):
    try:
        with read_file(io.BytesIO(content), "a.csv", skim=skim) as dataset:
            copied = b"".join(dataset.chunks())
            return dataset.columns, dataset.rows, dataset.notes, dataset.sha256, copied
    except Refusal as refusal:
        return str(refusal)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_plain_file_is_not_spooled_and_gives_the_same(ending):
    content = with_line(b'0,"a,b",,\n').replace(b"\n", ending).rstrip()
    file = io.BytesIO(content)
    with read_file(file, "a.csv", skim=True) as dataset:
        assert dataset.spool.file is file
        assert (dataset.spool.line_of(601), dataset.sha256) == (
            602,
            hashlib.sha256(content).hexdigest(),
        )
    assert outcome(content, skim=True) == outcome(content, skim=False)


@pytest.mark.parametrize(
    "line",
    [
        b"007,a,1.50,2026-01-01\n",
        b"1,a,n/a,2026-01-01\n",
        b"1, a ,1.50,2026-01-01\n",
        b"1,Zo\xeb,1.50,2026-01-01\n",
        b"1,ana@example.test,1.50,2026-01-01\n",
        b"1,card 4111 1111 1111 1111,1.50,2026-01-01\n",
        b'1,"a\nb",1.50,2026-01-01\n',
        b"1,a,1.50\n",
        b",,,\n",
    ],
)
def test_one_odd_line_between_the_excerpts_is_a_surprise(line):
    with pytest.raises(Surprise):
        outcome(with_line(line), skim=True)


@pytest.mark.parametrize("total", [b",Total,180600.00,\n", b",,180600.00,\n"])
def test_a_total_at_the_foot_is_still_left_out(total):
    assert outcome(with_line(total, at=600), skim=True)[1] == 600


def test_after_a_surprise_the_import_starts_again_and_is_one_change(load, run):
    before = run("SELECT count(*) FROM bulkhead.change")[0][0]

    done = load(with_line(b"007,ana@example.test,1.50,2026-01-01\n").decode())

    assert run("SELECT count(*), min(n) FROM crm.leads") == [(601, "007")]
    assert done.columns[1].label == "confidential"
    assert run("SELECT count(*) FROM bulkhead.change") == [(before + 1,)]


def test_a_repeated_key_in_a_skimmed_file_is_refused_by_line(load):
    with pytest.raises(Refusal, match=r"Line 102: the key n is 5, as it is on line 6"):
        load(with_line(b"5,a,1.50,2026-01-01\n").decode(), key=("n",))
