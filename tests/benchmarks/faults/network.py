"""A link that can be cut or frozen, and a webhook receiver that sometimes fails. Both are on loopback."""

import json
import random
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stillmark.demo.broker import LOOPBACK

UP, DOWN = "towards the broker", "towards the daemon"


class Proxy:
    def __init__(self, broker_port):
        self._broker_port, self._listener = broker_port, socket.create_server((LOOPBACK, 0))
        self.url = f"mqtt://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._flowing = {UP: threading.Event(), DOWN: threading.Event()}
        self._sockets, self._refusing = [], False
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        self.mend()
        _close(self._listener)

    def cut(self):
        """Bytes on their way are lost, and new connections are closed at once."""
        self._refusing = True
        while self._sockets:
            _close(self._sockets.pop())

    def freeze(self, *directions):
        """Connections stay open, and nothing passes."""
        for direction in directions:
            self._flowing[direction].clear()

    def mend(self):
        self._refusing = False
        for flowing in self._flowing.values():
            flowing.set()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if self._refusing:
                    near.close()
                    continue
                far = socket.create_connection((LOOPBACK, self._broker_port))
                self._sockets += near, far
                for ends in ((near, far, UP), (far, near, DOWN)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, direction):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(65_536)) and self._flowing[direction].wait():
                target.sendall(data)
        self._flowing[direction].wait()
        _close(source), _close(target)


def _close(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


class Receiver(ThreadingHTTPServer):
    """Keeps each event that it accepts, with its idempotency key."""

    def __init__(self, seed):
        super().__init__((LOOPBACK, 0), _Hook)
        self.url, self.accepted, self.chance = (
            f"http://{LOOPBACK}:{self.server_port}/",
            [],
            random.Random(seed),
        )
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The daemon is often killed in the middle of a request."""


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if accepted := self.server.chance.random() > 0.02:
            self.server.accepted.append((self.headers["Idempotency-Key"], event))
        self.send_response(204 if accepted else 503)
        self.end_headers()

    def log_message(self, *_):
        pass
