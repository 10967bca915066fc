"""An HTTP server and a mail server on loopback, for the daemon to tell."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from stillmark.demo.broker import LOOPBACK
from tests.service.rig import free_port


class Hook(ThreadingHTTPServer):
    """`answer` gives the status for each post, and may take its time."""

    request_queue_size = 128

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.address = f"{LOOPBACK}:{self.server_port}"
        self.url, self.posts, self.accepted = f"http://{self.address}/hook", [], []
        self.answer = lambda post: 200
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The daemon may be killed in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(post)
        if (status := self.server.answer(post)) < 300:
            self.server.accepted.append(post)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    """Takes mail for anyone but `unknown@site.example`."""

    def __init__(self):
        self.port, self.mail, self._server = free_port(), [], None

    def url(self, *recipients):
        to = ",".join(f"{name}@site.example" for name in recipients)
        return f"mailto://{LOOPBACK}:{self.port}?from=stillmark@site.example&to={to}"

    def start(self):
        self._server = Controller(self, LOOPBACK, self.port, server_hostname="localhost", ready_timeout=60)
        self._server.start()
        return self

    def stop(self):
        if self._server:
            self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"
