"""Removing a secret from a reply, however it is spelled, packed and cut up."""

import asyncio
import base64
import html
import json
import zlib
from urllib.parse import quote, quote_plus

import httpcore2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.system.proxy import network
from apps.system.proxy.scrubbing import Scrubber
from tests.strategies import made_of
from tests.system.strategies import in_pieces

SECRET = "Zk9/x+Q <é&'\"\\>=w7Lm"
ECHOES = [
    SECRET,
    SECRET.lower(),
    quote(SECRET),
    quote_plus(SECRET),
    quote(quote(SECRET, safe="")),
    json.dumps(SECRET)[1:-1],
    json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("<", "\\u003C"),
    json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
    html.escape(SECRET),
    repr(SECRET.encode())[2:-1],
    SECRET.encode().hex(),
]


@pytest.mark.parametrize("echo", ECHOES)
def test_an_echo_is_removed_wherever_a_stream_breaks(echo):
    scrubber, data = Scrubber([SECRET]), f"before {echo} after".encode()
    for cut in range(len(data)):
        first, held = scrubber.split(data[:cut])
        second, held = scrubber.split(held + data[cut:])
        assert first + second + held == b"before [redacted] after"


def test_a_secret_inside_base64_or_utf16_is_removed():
    scrubber = Scrubber([SECRET])
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for lead in ("", "a", "ab"):
            cleaned = scrubber.clean(encode(f"{lead}{SECRET}!".encode()))
            assert len(cleaned.replace(b"[redacted]", b"")) <= 8
    for encoding in ("utf-16-le", "utf-16-be"):
        assert scrubber.clean(f"<{SECRET}>".encode(encoding)).decode(encoding) == "<[redacted]>"


def test_a_stream_holds_back_no_whole_line_and_little_else():
    scrubber = Scrubber([SECRET])
    assert scrubber.split(b"data: Zk9\n\n") == (b"data: Zk9\n\n", b"")
    assert len(scrubber.split(b"x" * 100_000)[1]) < 1000


SPELLINGS = [
    str.encode,
    lambda text: text.upper().encode(),
    lambda text: quote(text, safe="").encode(),
    lambda text: quote(quote_plus(text)).encode(),
    lambda text: json.dumps(text)[1:-1].encode(),
    lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace"),
    lambda text: text.encode().hex().encode(),
    lambda text: base64.b64encode(text.encode()),
    lambda text: text.encode("utf-16-le"),
    lambda text: text.encode("utf-16-be"),
]
SECRETS = st.text('Zk9/+ <&"%\\éЊ🙂', min_size=4, max_size=10).map("Q{}w".format)
GZIP, ZLIB = 31, 15
FILLER = made_of("\n", "\0", "data: ", "-" * 300, most=3).map(str.encode)


def streamed(scrubber, pieces):
    sent = held = b""
    for piece in pieces:
        ready, held = scrubber.split(held + piece)
        sent += ready
    return sent + held


@settings(max_examples=100)
@given(SECRETS, st.sampled_from(SPELLINGS), FILLER, FILLER, st.data())
def test_no_cutting_of_a_stream_lets_a_secret_through(secret, spell, before, after, data):
    echo = spell(secret)
    sent = streamed(Scrubber([secret]), data.draw(in_pieces(before + echo + after)))
    assert echo not in sent
    assert b"[redacted]" in sent.replace(b"\0", b"")
    assert sent.startswith(before)
    assert sent.endswith(after)


@given(st.binary(), st.data())
def test_a_stream_without_the_secret_is_unchanged(body, data):
    assert streamed(Scrubber([SECRET]), data.draw(in_pieces(body))) == body


@settings(max_examples=40)
@given(
    st.lists(st.binary(max_size=20), min_size=1, max_size=3),
    st.sampled_from([GZIP, ZLIB]),
    st.data(),
)
def test_a_packed_reply_is_unpacked_wherever_it_is_cut(members, wbits, data):
    async def unpacked(pieces):
        async def arriving():
            for piece in pieces:
                yield piece

        reply = httpcore2.Response(200, headers={"Content-Encoding": "GZIP"}, content=arriving())
        return b"".join([piece async for piece in network.content(reply, 10**7)])

    # Long enough to come out in several pieces.
    members = [member * 20_000 for member in members[:1]] + members[1:]
    packed = b"".join(zlib.compress(member, wbits=wbits) for member in members)
    assert asyncio.run(unpacked(data.draw(in_pieces(packed)))) == b"".join(members)
