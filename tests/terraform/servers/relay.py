"""A TCP relay in front of a server, for whatever a network can do to a client."""

import socket
import threading
from contextlib import contextmanager, suppress


class Cut(Exception):
    """Raised by a hook to break the connection."""


class Relay:
    """`on_request(chunk, client)` and `on_answer(chunk)` return what is passed on. They may block."""

    def __init__(self, target):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.target, self.port = target, self.listener.getsockname()[1]
        self.mend()

    def mend(self):
        self.on_request, self.on_answer = (lambda chunk, client: chunk), (lambda chunk: chunk)

    def cut(self):
        def refuse(*_):
            raise Cut

        self.on_request = self.on_answer = refuse

    def serve(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self.connect, args=self.listener.accept()[:1], daemon=True).start()

    def connect(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(
                target=pump, args=(server, client, lambda chunk: self.on_answer(chunk)), daemon=True
            )
            back.start()
            pump(client, server, lambda chunk: self.on_request(chunk, client))
            back.join()


def pump(source, sink, hook):
    with suppress(OSError, Cut):
        while chunk := source.recv(1 << 20):
            sink.sendall(hook(chunk))
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


@contextmanager
def relay_to(port):
    relay = Relay(port)
    threading.Thread(target=relay.serve, daemon=True).start()
    with relay.listener:
        try:
            yield relay
        finally:
            relay.listener.shutdown(socket.SHUT_RDWR)
