"""A model provider on loopback, which speaks the four API styles and can misbehave."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {
    "prompt_tokens": 1200,
    "completion_tokens": 50,
    "prompt_tokens_details": {"cached_tokens": 200},
}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None

    @property
    def instructions(self):
        roles = ("system", "developer")
        return "\n".join(str(m["content"]) for m in self.body["messages"] if m["role"] in roles)


class Provider(ThreadingHTTPServer):
    """Its model repeats its instructions. `pages` holds fixed answers by path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests = []
        self.pages = {"/v1/models": {"data": [{"id": "small"}]}}
        self.heard_roles = {"system", "developer"}
        #: Takes a request, and returns (status, body, headers) to answer in the model's place.
        self.interfere = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def fail(self, status=500, message="broken"):
        self.interfere = lambda request: (status, {"error": {"message": message}}, {})

    def stop(self):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        if request.body is None:
            found = request.path in self.pages
            return (200, self.pages[request.path], {}) if found else (404, {}, {})
        body = request.body
        if body.get("stream"):
            return 200, _stream(body["model"]), {"Content-Type": "text/event-stream"}
        messages = body.get("messages") or body.get("input") or []
        heard = " ".join(m["content"] for m in messages if m["role"] in self.heard_roles)
        answers = {
            "/v1/chat/completions": {"choices": [{"message": {"content": heard}}]},
            "/v1/responses": {"output": [{"content": [{"type": "output_text", "text": heard}]}]},
            "/v1/messages": {"content": [{"type": "text", "text": body.get("system")}]},
            "/v1/models/small:generateContent": {
                "candidates": [{"content": body.get("systemInstruction")}]
            },
        }
        return (200, answers[request.path], {}) if request.path in answers else (404, {}, {})


def _stream(model):
    chunks = [
        {"choices": [{"index": 0, "delta": {"role": "assistant", "content": f"I am {model}."}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": USAGE},
    ]
    events = [json.dumps({"id": "1", "model": model, **chunk}) for chunk in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(content) if content else None)
        self.server.requests.append(request)
        status, body, extra = self.server.interfere(request) or self.server.answer(request)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        standard = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (standard | extra).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # A client that timed out has gone.
            self.wfile.write(content)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
