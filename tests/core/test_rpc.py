"""The one protocol of the services' sockets, on a server of this process."""

import json
import socket
import threading
from collections.abc import Iterable
from contextlib import contextmanager
from datetime import date

import pytest

from apps.console.hints import ConsoleHints
from apps.core import hints
from apps.core.errors import InvalidInput, NotFound, Outdated, Refusal
from apps.core.home import Home
from apps.core.rpc import Endpoint, RefusalReply, ServiceUnavailable
from tests.installation import open_folder

ENDPOINT = Endpoint("echo", max_request_bytes=1000, max_reply_bytes=2000)
released = threading.Event()


def days(home: Home, first: date, count: int) -> list[tuple[str, date]]:
    return [(home.root.name, first)] * count


def site_port(home: Home) -> int:
    return home.config.site_port


def size(body: Iterable[bytes]) -> int:
    return sum(map(len, body))


def refuse(body: Iterable[bytes]) -> None:
    way_out = f"Give {hints.option('key', 'id')} or {hints.option('key')}"
    raise Outdated(f"{way_out}, or see {hints.command('table list')}.", field="key", rows=[3])


class SpecialRefusal(NotFound):
    code = "special"


def refuse_specially() -> None:
    raise SpecialRefusal("It is gone.")


def hang() -> None:
    released.wait()


@contextmanager
def serving(endpoint, home, find):
    with endpoint.server(home, find) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()
            home.socket(endpoint.service).unlink()


@pytest.fixture(scope="module")
def home():
    functions = days, site_port, size, refuse, refuse_specially, hang
    offered = {f"{__name__}.{each.__name__}": each for each in functions}
    with open_folder() as folder:
        home = Home(folder)
        home.run("echo").mkdir(parents=True)
        with serving(ENDPOINT, home, offered.get):
            yield home
            released.set()


@pytest.fixture
def call(home):
    return lambda function, seconds=30, **given: ENDPOINT.call(
        home, function, given, seconds=seconds
    )


def test_arguments_and_results_keep_their_types_and_the_home_is_the_services(call, home):
    day = date(2026, 1, 2)
    assert call(days, first=day, count=1, home={"root": "/other"}) == [(home.root.name, day)]


def test_each_call_reads_the_configuration_anew(call, home):
    port = call(site_port) + 10
    home.config_file.write_text(Home(home.root).config.changed(site_port=port).as_yaml())
    assert call(site_port) == port


def test_a_body_is_streamed_past_the_limit_of_a_request(call):
    assert call(size, body=[b"x" * 900, b"", b"\r\n0\r\n"] * 500) == 905 * 500


def test_a_refusal_keeps_its_class_and_facts_and_is_worded_for_the_caller(call):
    with pytest.raises(Outdated, match="Give --key id or --key, or see `bulkhead table list`"):
        call(refuse, body=[b"x" * 900] * 2000)
    with hints.using(ConsoleHints({"key": "Match on"})), pytest.raises(Outdated) as caught:
        call(refuse, body=[])
    refusal = caught.value
    assert str(refusal) == "Give “Match on: id” or “Match on”, or see the screen “Tables”."
    assert (refusal.code, refusal.field, refusal.facts) == ("outdated", "key", {"rows": [3]})


def test_a_peer_can_name_no_class_but_a_refusal():
    classes = '["builtins.SystemExit", "nowhere.Gone", "apps.core.errors.NotFound"]'
    content = f'{{"error": {{"type": "gone", "message": "Gone.", "classes": {classes}}}}}'
    assert type(RefusalReply.load(content.encode())) is NotFound


def test_an_untrusted_service_gives_only_plain_refusals(call):
    with pytest.raises(NotFound) as caught:
        call(refuse_specially)
    assert (type(caught.value), caught.value.code) == (NotFound, "special")


def test_rewording_cannot_multiply_a_large_refusal():
    hint = {"kind": "command", "name": "x" * 5000, "arguments": []}
    error = {"type": "refused", "message": "a" * 5000, "hints": {"a": hint}}
    assert len(str(RefusalReply.load(json.dumps({"error": error}).encode()))) == 5000


def test_a_reply_must_state_its_length(call, monkeypatch):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n7\r\n0\r\n\r\n"
    monkeypatch.setattr("apps.core.rpc._Handler._reply", lambda it, *_: it.wfile.write(chunked))
    with pytest.raises(ServiceUnavailable, match="no valid reply"):
        call(size, body=[])


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        ({"first": "soon", "count": 1}, InvalidInput, "first: Input should be a valid date"),
        ({"first": "2026-01-02", "count": 1, "path": "/"}, InvalidInput, "path: Unexpected"),
        ({"first": "x" * 1000}, InvalidInput, "larger than the limit of 1,000 bytes"),
        ({"first": "\udcff"}, InvalidInput, "not UTF-8"),
        ({"first": "2026-01-02", "count": 100}, ServiceUnavailable, "no valid reply"),
    ],
)
def test_what_does_not_fit_is_refused(call, given, kind, message):
    with pytest.raises(kind, match=message):
        call(days, **given)


def test_only_what_the_service_offers_is_run(call):
    with pytest.raises(NotFound, match="no such procedure"):
        call(serving)


def test_a_request_that_breaks_off_is_refused(home):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(home.socket("echo")))
        head = f"POST /do/{__name__}.size HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        peer.sendall(f"{head}2\r\n{{}}\r\n3\r\nabc\r\n".encode())
        peer.shutdown(socket.SHUT_WR)
        assert b"Only part of the request arrived" in peer.makefile("rb").read()


def test_a_service_that_is_slow_or_down_is_named(call, tmp_path):
    with pytest.raises(ServiceUnavailable, match="timed out"):
        call(hang, seconds=0.05)
    with pytest.raises(Refusal, match="`bulkhead logs echo`"):
        ENDPOINT.call(Home(tmp_path), hang, {}, seconds=1)
