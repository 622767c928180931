"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread


class Conversation(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            self.server.commands.append(line.decode().strip())
            self.wfile.write(self.answer(line) + b"\r\n")

    def answer(self, line):
        match line[:4].upper():
            case b"EHLO":
                return b"250-hello\r\n250 AUTH PLAIN"
            case b"AUTH":
                return b"235 welcome"
            case b"RCPT" if b"nobody@" in line:
                return b"550 unknown"
            case b"DATA":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.messages.append(
                    email.message_from_bytes(text, policy=email.policy.default)
                )
        return b"250 ok"


@contextmanager
def serving():
    with TCPServer(("127.0.0.1", 0), Conversation) as server:
        server.messages, server.commands = [], []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
