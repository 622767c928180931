"""Discovery, registration and clients' metadata documents."""

import json
import ssl
import threading
from datetime import timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from authlib.oauth2.rfc8414 import AuthorizationServerMetadata
from django.conf import settings
from django.utils import timezone

from apps.console.oauth import clients, redirects, tasks
from apps.console.oauth.models import Client, Credential
from apps.system.proxy import network
from tests.oauth.parties import CALLBACK, App, agent_of, http, register
from tests.production.tls import Certificate

pytestmark = pytest.mark.usefixtures("db")


def test_the_metadata_is_wherever_a_client_looks():
    for suffix in ("", "/mcp"):
        resource = http().get(f"/.well-known/oauth-protected-resource{suffix}").json()
        assert resource["resource"] == f"{settings.CONSOLE_URL}/mcp"
        for name in ("oauth-authorization-server", "openid-configuration"):
            for path in (f"/.well-known/{name}{suffix}", f"{suffix}/.well-known/{name}"):
                server = http().get(path).json()
                assert [server["issuer"]] == resource["authorization_servers"]
    AuthorizationServerMetadata(server).validate()
    assert server["code_challenge_methods_supported"] == ["S256"]


def test_a_page_of_any_origin_may_call_all_but_the_consent(app, ana):
    for path in ("/.well-known/oauth-authorization-server", "/oauth/register", "/oauth/token"):
        for response in (http().options(path), http().get(path), http().post(path)):
            assert response["Access-Control-Allow-Origin"] == "*"
            assert "Access-Control-Allow-Credentials" not in response
            assert "no-store" in response["Cache-Control"]
    assert "Access-Control-Allow-Origin" not in ana.get(app.address())


def test_a_redirect_uri_is_https_loopback_or_a_program():
    allowed = [
        *("https://a.example/cb?x=1", "http://localhost:3/cb", "http://[::1]/", "com.example:/cb"),
        *("http://127.0.0.1:33418", "cursor://anysphere.cursor-mcp/oauth/callback"),
    ]
    refused = [
        *("javascript://a.example/%0aalert(1)", "JavaScript:alert(1)", "data:/text/html,x", "/cb"),
        *("file:///x", "ms-msdt:/id", "http://a.example/", "http://localhost.a.example/", ""),
        *("https://a.example/#x", "https://a.example@b.example/", "https://a.example\\.b.example"),
        *("https:/a.example", "https://a.example/\n", "https://é.example/", "https://[/"),
        *(
            "https://%61.example/",
            "http://localhost:1@a.example/",
            "https://a.example/" + "x" * 500,
        ),
    ]
    assert list(filter(redirects.is_allowed, allowed + refused)) == allowed
    assert register(redirect_uris=allowed).status_code == 201
    assert register(redirect_uris=[CALLBACK, refused[0]]).json()["error"] == "invalid_redirect_uri"


def test_only_the_port_on_loopback_may_differ():
    assert redirects.matches("http://localhost:5000/cb", "http://localhost/cb")
    assert redirects.matches("http://[::1]:5000/cb", "http://[::1]:6000/cb")
    assert not redirects.matches("http://localhost:5000/cb/", "http://localhost/cb")
    assert not redirects.matches("http://127.0.0.1/cb", "http://localhost/cb")
    assert not redirects.matches("https://a.example:444/cb", "https://a.example/cb")


def test_a_bad_registration_is_told_why():
    for wrong in (
        {"redirect_uris": []},
        {"redirect_uris": [CALLBACK] * 21},
        {"client_name": 7},
        {"grant_types": ["client_credentials"]},
        {"token_endpoint_auth_method": "private_key_jwt"},
    ):
        answer = register(**wrong).json()
        assert answer["error"] == "invalid_client_metadata"
        assert next(iter(wrong)) in answer["error_description"]
    for text in ("", "[]", "[" * 10_000, '{"client_name": "\\ud800"}'):
        assert http().post("/oauth/register", text, "application/json").status_code == 400
    assert register(client_name="x" * clients.MAX_BYTES).status_code == 413
    assert not Client.objects.exists()
    assert register(client_name="A\n\0\u202eb").json()["client_name"] == "A b"


def test_registrations_are_bounded_and_a_connected_client_stays(app, ana, monkeypatch):
    tokens = app.connect(ana)
    monkeypatch.setattr(clients, "MAX_FROM_AN_ADDRESS", 3)
    monkeypatch.setattr(clients, "MAX_UNUSED", 3)
    assert [register().status_code for _ in range(3)] == [201, 201, 429]
    assert [register({"X-Real-IP": f"192.0.2.{n}"}).status_code for n in range(3)] == [201] * 3
    assert Client.objects.count() == 4
    Client.objects.update(created_at=timezone.now() - timedelta(days=8))
    Credential.objects.filter(kind="code").update(expires_at=timezone.now())
    assert tasks.sweep(None) == "Clients that went unused: 3."
    assert (Client.objects.get().address, Credential.objects.count()) == ("", 2)
    assert agent_of(app.refresh(tokens))


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.may_answer.wait(10)
        body = json.dumps(self.server.document).encode()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def publisher(tmp_path):
    """A client's own HTTPS server, on loopback."""
    certificate = Certificate.make(tmp_path, ["localhost"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.file, certificate.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.authority, server.status, server.asked = certificate.file.read_text(), 200, []
        server.app = App(f"https://localhost:{server.server_port}/client.json")
        server.document = {
            "client_id": server.app.client_id,
            "client_name": "Published",
            "redirect_uris": [CALLBACK, "javascript:alert(1)"],
            "token_endpoint_auth_method": "private_key_jwt",
            "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
        }
        server.may_answer = threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def as_if_public(publisher, monkeypatch):
    monkeypatch.setattr(network, "new_pool", partial(network.new_pool, True, publisher.authority))


def test_no_document_is_fetched_from_a_private_address(publisher, ana):
    assert "It is not at a public address." in ana.get(publisher.app.address()).text
    assert publisher.asked == []


@pytest.mark.usefixtures("as_if_public")
def test_a_document_is_fetched_only_for_a_person_and_stored_only_by_their_consent(publisher, ana):
    app = publisher.app
    assert http().get(app.address()).url.startswith("/login/")
    assert app.redeem("guess")["error"] == "invalid_client"
    assert publisher.asked == []
    assert "Published" in ana.get(app.address()).text
    assert not Client.objects.exists()
    tokens = app.connect(ana)
    publisher.asked.clear()
    assert agent_of(app.refresh(tokens)).name == "ana-published"
    assert publisher.asked == []
    for other in ("javascript:alert(1)", None):
        assert ana.get(app.address(redirect_uri=other)).status_code == 400


@pytest.mark.usefixtures("as_if_public")
def test_a_document_must_be_its_own_small_direct_and_quick(publisher, ana, monkeypatch):
    def shown():
        response = ana.get(publisher.app.address())
        assert response.status_code == 400
        return response.text

    good = publisher.document
    for wrong, reason in [
        ({"client_id": "https://assistant.example/client.json"}, "not its own address"),
        ({"token_endpoint_auth_methods_supported": None}, "does not allow"),
        ({"padding": "x" * clients.MAX_BYTES}, "larger than the limit"),
    ]:
        publisher.document = good | wrong
        assert reason in shown()
    publisher.document, publisher.status = good, 302
    assert "status 302" in shown()
    assert set(publisher.asked) == {"/client.json"}
    monkeypatch.setattr(clients, "FETCH_SECONDS", 0.1)
    publisher.may_answer.clear()
    assert "did not arrive" in shown()
    for path in ("", "/", "/a/../client.json", "/client.json#x"):
        publisher.app.client_id = f"https://localhost:{publisher.server_port}{path}"
        assert "not the address of a document" in shown()
