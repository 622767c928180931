"""Reading a store's URL. A session connects only when it is used, so these reach no server."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlencode

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.store import Address, Unavailable, open_store
from apps.store.backends import postgres, sqlite
from apps.store.backends.s3 import BucketLocation

TEXT = st.text(
    st.sampled_from("/?#&=%+~ ") | st.characters(codec="utf-8", min_codepoint=1),
    min_size=1,
    max_size=12,
)
PIECES = [
    *"/?#&=@:[]%~ \n\0é\udcff",
    *("%FF", "%00", "~nobody-here", "a", "hunter2", "?synchronous=", "?credentials=", "?region="),
]
TAILS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
READERS = {
    "memory://": lambda url: open_store(url).close(),
    "sqlite:///": lambda url: open_store(url, create=False, folder=Path("/nonexistent")),
    "postgresql://": postgres.OwnSession,
    "s3://": lambda url: BucketLocation.of(Address(url)),
}


@settings(max_examples=400)
@given(st.sampled_from(sorted(READERS)), TAILS)
@example("memory://", "[")
@example("sqlite:///", "~nobody-here")
@example("postgresql://", "%FF")
def test_any_url_is_read_or_refused(start, tail):
    with suppress(Unavailable):
        READERS[start](start + tail)


@given(TEXT, st.sampled_from(["", "?synchronous=full"]))
def test_sqlite_path_is_taken_as_it_is_written(name, option):
    path = Path(f"/folder/{name}.db")

    found = sqlite.locate(Address(f"sqlite:///{path}{option}"))

    assert found == (path, "full" if option else "normal")


@given(
    TEXT.filter(lambda text: text.strip("/") and text.isprintable()),
    TEXT,
    st.sampled_from(["", "#"]),
)
def test_s3_url_gives_back_its_prefix_and_options(prefix, region, safe):
    query = urlencode({"region": region, "credentials": "s3.ini", "endpoint": "http://127.0.0.1"})

    found = BucketLocation.of(Address(f"s3://b/{quote(prefix, safe)}?{query}", Path("/var")))

    folder = f"{prefix.strip('/')}/"
    assert found == BucketLocation("b", folder, Path("/var/s3.ini"), "http://127.0.0.1", region)


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("store.db", "starts with one of memory://"),
        ("sqlite://store.db", "sqlite:///relative"),
        ("sqlite:///no/such/store.db", "four slashes"),
        ("sqlite:///:memory:", "memory://"),
        ("sqlite:///store.db?mode=ro", "no option mode"),
        ("sqlite:///store.db?synchronous=full&timeout=5", "no option timeout"),
        ("sqlite:///store.db?synchronous=off", "normal or full"),
        ("s3://key:hunter2/a@bucket/prefix", "No credential is taken"),
        ("memory://?size=1", "no option size"),
        ("postgresql://ana:hunter2@%2Fnonexistent/db", "cannot be used"),
        ("postgresql://ana:hunter2@%2Fnonexistent/db?colour=red", "USER@HOST"),
    ],
)
def test_bad_url_is_refused_without_repeating_a_password(url, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(Unavailable, match=reason) as refusal:
        open_store(url)

    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("password", ["a@hunter2", "hunter2/a"])
def test_password_that_spills_into_the_host_is_refused_before_it_is_looked_up(password):
    with pytest.raises(Unavailable, match="%40"):
        postgres.OwnSession(f"postgresql://ana:{password}@localhost/db")
