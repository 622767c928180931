import base64
import gzip
import socket
import ssl
import subprocess
import threading
from urllib.parse import quote

import pytest
from pydantic import ValidationError

from apps.connectors import actions, calling, client
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.system.api import operations
from apps.system.api.connectors import Connector
from apps.system.api.protocol import Named
from apps.system.api.secrets import NewSecret
from tests.installation import eventually
from tests.system.conftest import call, entries, refusal
from tests.system.upstream import TOKEN, Handler, serving

LOGIN = base64.b64encode(f"ana:{TOKEN}".encode()).decode()


@pytest.mark.parametrize(
    ("secret", "header", "expected"),
    [
        ({}, "authorization", f"Bearer {TOKEN}"),
        ({"type": "header"}, "x-api-key", TOKEN),
        ({"type": "header", "parameter": "X-Token"}, "x-token", TOKEN),
        ({"type": "basic", "value": f"ana:{TOKEN}"}, "authorization", f"Basic {LOGIN}"),
    ],
)
def test_the_credential_goes_up_and_never_comes_back(connect, upstream, secret, header, expected):
    reply = call(connect(secret), by=AGENT, headers={header: "dummy"})
    assert upstream.seen[0].headers[header] == expected
    assert reply.body["headers"][header].endswith("[redacted]")
    assert "4fJ9" not in str(reply)
    assert LOGIN not in str(reply)


def test_a_query_secret_replaces_the_callers_and_stays_out_of_the_log(connect, upstream):
    name = connect({"type": "query"}, base="/v1")
    reply = call(name, "/é x?a=1&api_key=mine")
    assert upstream.seen[0].target == f"/v1/%C3%A9%20x?a=1&api_key={quote(TOKEN, safe='')}"
    assert reply.body["target"].endswith("api_key=[redacted]")
    assert "4fJ9" not in str(entries(name))


def test_a_call_keeps_to_its_origin_and_path(connect, upstream):
    name = connect(base="/v1")
    with serving() as other:
        host = other.url.removeprefix("http://")
        for path in (
            "/../admin",
            "/%2e%2e/admin",
            f"//{host}/x",
            f"{other.url}/x",
            "/?_method=PUT",
        ):
            assert refusal(name, path).cause == "forbidden"
        assert upstream.seen == []
        with client.http_client(AGENT) as http:
            steering = {"host": host, "x-forwarded-host": host, "x_http_method_override": "PUT"}
            http.get(f"/call/{name}/@{host}", headers=steering | {"range": "bytes=0-3"})
        assert other.seen == []
    (seen,) = upstream.seen
    assert seen.target == f"/v1/@{host}"
    assert set(seen.headers) == {"host", "accept", "accept-encoding", "authorization", "user-agent"}
    assert len(entries(name, event="refusal")) == 5


def test_a_redirect_is_handed_back_and_not_followed(connect, upstream):
    with serving() as other:
        upstream.on("/", b"", 302, location=f"{other.url}/?k={quote(TOKEN)}", set_cookie="s=1")
        reply = call(connect())
        assert other.seen == []
    assert (reply.status, reply.headers["location"]) == (302, f"{other.url}/?k=[redacted]")
    assert "set-cookie" not in reply.headers


def test_a_name_that_resolves_to_a_private_address_is_refused(connect, upstream):
    name = connect(url=f"https://localhost:{upstream.server_port}", allow_private=False)
    assert "private address" in str(refusal(name))
    assert upstream.seen == []


@pytest.fixture
def secure(tmp_path):
    """An upstream that speaks TLS. Its `authority` is its own certificate."""
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=t"]
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, *address, "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server:
        server.authority = certificate.read_text()
        yield server


def test_tls_is_verified(connect, secure):
    assert "CERTIFICATE_VERIFY_FAILED" in str(refusal(connect(url=secure.url)))
    by_another_name = secure.url.replace("127.0.0.1", "localhost")
    assert "mismatch" in str(refusal(connect(url=by_another_name, authority=secure.authority)))
    assert secure.seen == []
    assert call(connect(url=secure.url, authority=secure.authority)).status == 200


def test_large_bodies_pass_whole_over_tls(connect, secure):
    def until_closed(handler):
        handler.begin(200, connection="close")
        handler.wfile.write(handler.seen.body.encode())

    secure.routes = {"/": lambda handler: handler.reply(handler.seen.body), "/old": until_closed}
    name, body = connect(url=secure.url, authority=secure.authority), "0123456789" * 500_000
    for path in ("/", "/", "/old"):
        assert call(name, path, "POST", body=body.encode()).body == body


def test_methods_paths_ranks_and_labels_are_held_to(connect, upstream):
    name = connect(methods=["get"], paths=["/users/*"])
    assert "only GET" in str(refusal(name, "/users/1", "DELETE"))
    assert "/users/*" in str(refusal(name, "/keys"))
    assert "member" in str(refusal(name, "/users/1", by=Actor("vi", StaffRole.VIEWER)))
    for label in ("unlabelled", "confidential", "restricted"):
        assert "nothing above internal" in str(refusal(name, "/users/1", by=AGENT, label=label))
    assert upstream.seen == []
    assert call(name, "/users/1", by=AGENT, label="internal").status == 200


def test_the_socket_says_who_calls_and_no_header_does(connect):
    name = connect({"surfaces": ["console"]}, surfaces=["console"])
    with client.http_client(AGENT) as http:
        http.headers.update(client.identity(OPERATOR) | {"bulkhead-surface": "console"})
        assert "only for the console" in http.get(f"/call/{name}/").text
        removal = http.post(f"/do/{operations.REMOVE_CONNECTOR.name}", json={"name": name})
    assert removal.status_code == 403
    assert {(e.who, e.surface) for e in entries(event="refusal", limit=2)} == {("agent", "agent")}
    assert name not in [secret.name for secret in actions.list_secrets(by=AGENT)]


def test_a_secret_keeps_to_its_connectors(connect):
    name = connect()
    assert call(name).status == 200
    actions.set_secret(NewSecret(name=name, value=TOKEN, connectors=["other"]), by=OPERATOR)
    assert "only for the connectors other" in str(refusal(name))
    with pytest.raises(Refusal, match="only for the connectors"):
        actions.add_connector(
            actions.get_connector(name, by=OPERATOR).changed(name="third"), by=OPERATOR
        )


def test_a_rotated_secret_is_used_at_once_and_one_in_use_stays(connect, upstream):
    name = connect({"type": "header", "parameter": "X-Token"})
    call(name)
    assert actions.set_secret(NewSecret(name=name, value="second-value"), by=OPERATOR).version == 2
    call(name)
    assert [seen.headers["x-token"] for seen in upstream.seen] == [TOKEN, "second-value"]
    with pytest.raises(Refusal, match=f"used by {name}"):
        client.ask(operations.REMOVE_SECRET, Named(name=name), by=OPERATOR)
    actions.remove_connector(name, by=OPERATOR, confirm=agreed)
    assert refusal(name).cause == "unknown"


def test_its_own_rate_limit_and_the_upstreams_both_say_when_to_retry(connect, upstream):
    upstream.on("/", {"error": "slow down"}, 429, retry_after=7, bulkhead_refusal="fault")
    name = connect(rate=1)
    reply = call(name)
    assert (reply.status, reply.headers["retry-after"]) == (429, "7")
    declined = refusal(name)
    assert (declined.cause, len(upstream.seen)) == ("rate", 1)
    assert 0 < declined.retry_after <= 60


def test_a_reply_streams_and_is_scrubbed_across_pieces(connect, upstream):
    first_arrived = threading.Event()

    def events():
        yield f"data: one\n\ndata: {TOKEN[:9]}".encode()
        assert first_arrived.wait(30)
        yield f"{TOKEN[9:]}\n\n".encode()

    upstream.routes["/"] = lambda handler: handler.stream(events())
    with calling.stream(connect(), "POST", "/", by=AGENT, body=b"{}") as reply:
        pieces = reply.iter_bytes()
        assert next(pieces) == b"data: one\n\n"
        first_arrived.set()
        assert b"".join(pieces) == b"data: [redacted]\n\n"


def test_a_caller_that_leaves_ends_the_call(connect, upstream):
    upstream.routes["/"] = lambda handler: handler.stream([b"x" * 9999 + b"\n"] * 9999)
    name = connect()
    with calling.stream(name, "GET", "/", by=AGENT) as reply:
        next(reply.iter_bytes())
    assert "caller left" in eventually(lambda: entries(name)[0].detail)


def test_a_compressed_reply_hides_nothing(connect, upstream):
    upstream.routes["/"] = Handler.packed_echo
    upstream.on("/br", b"?", content_encoding="br")
    upstream.on("/cut", gzip.compress(b"[1, 2, 3]")[:-6], content_encoding="gzip")
    name = connect()
    assert call(name).body["headers"]["authorization"] == "Bearer [redacted]"
    assert "compressed" in str(refusal(name, "/br"))
    assert "ends early" in str(refusal(name, "/cut"))


def test_size_limits_refuse_and_never_pass_a_part_for_the_whole(connect, upstream):
    name = connect(max_request_bytes=10, max_reply_bytes=2000)
    upstream.on("/big", b"x" * 2001)
    upstream.on("/bomb", gzip.compress(b"x" * 500_000), content_encoding="gzip")
    upstream.routes["/endless"] = lambda handler: handler.stream([b"x" * 999 + b"\n"] * 5)
    assert refusal(name, "/", "POST", body=b"x" * 11).cause == "too_large"
    assert "2,000 bytes" in str(refusal(name, "/big"))
    assert "2,000 bytes" in str(refusal(name, "/bomb"))
    assert "cut short" in str(refusal(name, "/endless"))
    assert "2,000 bytes" in entries(name)[0].detail


def test_an_upstream_that_stalls_babbles_or_is_gone_is_explained(connect, upstream):
    released = threading.Event()
    upstream.routes = {"/slow": lambda handler: released.wait(30), "/babble": Handler.babble}
    assert refusal(connect(timeout=0.1), "/slow").cause == "timeout"
    released.set()
    assert "did not answer in HTTP" in str(refusal(connect(), "/babble"))
    with serving() as gone:
        pass
    name = connect(url=gone.url)
    assert refusal(name).cause == "upstream"
    assert (entries(name)[0].event, entries(name)[0].status) == ("call", 502)


@pytest.mark.parametrize("unasked", [b"", b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"])
def test_a_connection_that_was_closed_or_written_to_while_idle_is_not_used(
    connect, upstream, unasked
):
    answered, spoiled = threading.Event(), threading.Event()

    def spoil_afterwards(handler):
        handler.echo()
        assert answered.wait(30)
        if unasked:
            handler.wfile.write(unasked)
        else:
            handler.connection.shutdown(socket.SHUT_WR)
        spoiled.set()

    upstream.routes["/first"] = spoil_afterwards
    name = connect()
    call(name, "/first")
    answered.set()
    assert spoiled.wait(30)
    assert call(name, "/second").status == 200


def test_replies_without_a_body_pass(connect, upstream):
    upstream.routes["/none"] = lambda handler: handler.begin(204)
    name = connect()
    assert (call(name, "/none", "DELETE").status, call(name, "/", "HEAD").status) == (204, 200)


def test_schemas_hold_requests_and_replies(connect, upstream):
    schema = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
    name = connect(request_schema=schema, reply_schema=schema)
    for body in (b'{"n": "x"}', b"", b"n=1", b'{"n": "x", "n": 1}', b"[" * 100_000):
        assert refusal(name, "/", "POST", body=body).cause == "invalid"
    assert upstream.seen == []
    upstream.on("/good", {"n": 1})
    upstream.on("/bad", {"n": TOKEN})
    upstream.on("/error", {"why": "no"}, 404)
    assert call(name, "/good", "POST", body=b'{"n": 1}').body == {"n": 1}
    assert "at $.n, '[redacted]' is not" in str(refusal(name, "/bad"))
    assert call(name, "/error").status == 404
    with pytest.raises(Refusal, match="not a JSON Schema"):
        connect(reply_schema={"type": "thing"})
    with pytest.raises(Refusal, match="refers to"):
        connect(reply_schema={"items": {"$ref": f"{upstream.url}/schema"}})


def test_a_fixed_header_replaces_the_callers_and_not_the_credential(connect, upstream):
    fixed = {"Notion-Version": "2022-06-28", "X-Key": "fixed"}
    name = connect({"type": "header", "parameter": "X-Key"}, headers=fixed)
    call(name, by=AGENT, headers={"notion-version": "1", "Notion_Version": "2"})
    sent = upstream.seen[0].headers
    assert (sent["notion-version"], sent["x-key"]) == ("2022-06-28", TOKEN)
    assert "notion_version" not in sent


@pytest.mark.parametrize(
    ("fixed", "fault"),
    [
        ({"Authorization": "abc"}, "Keep it as a secret"),
        ({"DD-API-KEY": "abc"}, "Keep it as a secret"),
        ({"X-Login": "glpat-" + "a1" * 10}, "Keep it as a secret"),
        ({"Host": "other.example.com"}, "never passes on"),
        ({"X-HTTP-Method-Override": "DELETE"}, "never passes on"),
        ({"X-A": "1\r\nX-B: 2"}, "ASCII"),
        ({"X-A": "1", "x-a": "2"}, "once"),
    ],
)
def test_a_fixed_header_is_no_way_round_the_rules(system, fixed, fault):
    with pytest.raises((Refusal, ValidationError), match=fault):
        actions.add_connector(
            Connector(name="h", url="https://example.com", headers=fixed), by=OPERATOR
        )


def test_an_open_api_needs_no_secret_and_is_held_to_the_same_rules(connect, upstream):
    name = connect(surfaces=["console"], paths=["/open"])
    call(name, "/open")
    before = actions.get_connector(name, by=OPERATOR)
    actions.change_connector(before, before.changed(secret=None), by=OPERATOR)
    actions.remove_secret(name, by=OPERATOR, confirm=agreed)
    assert call(name, "/open", headers={"authorization": "dummy"}).status == 200
    assert "authorization" not in upstream.seen[-1].headers
    assert refusal(name, "/closed").cause == "forbidden"
    assert entries(name, event="call")[0].status == 200


def test_a_connector_stored_without_fixed_headers_opens(connect, owner):
    name = connect()
    owner.execute("UPDATE system_connector SET rules = rules - 'headers' WHERE name = %s", [name])
    assert (actions.get_connector(name, by=OPERATOR).headers, call(name).status) == ({}, 200)
