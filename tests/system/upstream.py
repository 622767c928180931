"""An API on loopback, which echoes, fails, stalls and pages on request."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

#: It has characters that a URL, JSON and HTML each spell in their own way.
TOKEN = "tok/4fJ9+Qx&7=zW2mKd81"


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: str

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def form(self):
        return dict(parse_qsl(self.body))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        self.seen = Seen(self.command, self.path, headers, body)
        self.server.seen.append(self.seen)
        with suppress(ConnectionError):
            self.server.routes.get(urlsplit(self.path).path, Handler.echo)(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def echo(self, status=200):
        self.reply(vars(self.seen), status, x_echo=json.dumps([self.path, self.seen.headers]))

    def reply(self, body, status=200, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, content_length=len(content), **headers)
        if self.command != "HEAD":
            self.wfile.write(content)

    def packed_echo(self):
        self.reply(gzip.compress(json.dumps(vars(self.seen)).encode()), content_encoding="gzip")

    def stream(self, pieces):
        self.begin(200, transfer_encoding="chunked", content_type="text/event-stream")
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def babble(self):
        """Answer with the request itself, which is not HTTP."""
        self.wfile.write(f"{vars(self.seen)}\r\n\r\n".encode())
        self.close_connection = True

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in ({"content_type": "application/json"} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.routes = [], {}
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def on(self, path, body, status=200, **headers):
        self.routes[path] = lambda handler: handler.reply(body, status, **headers)


@contextmanager
def serving(tls=None):
    with Upstream(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()
