"""A TCP relay in front of a server, for whatever a network can do to a client."""

import socket
import threading
from contextlib import contextmanager, suppress
from itertools import count


class Cut(Exception):
    """Raised by a hook to break the connection."""


class Relay:
    """`on_request(chunk, client)` and `on_answer(chunk)` return what is passed on. They may block.

    Several targets take turns, and one that is not there is passed over.
    """

    def __init__(self, *targets):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.targets, self.turns, self.port = targets, count(), self.listener.getsockname()[1]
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

    def reach(self):
        first = next(self.turns) % len(self.targets)
        for port in self.targets[first:] + self.targets[:first]:
            with suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port))
        raise ConnectionRefusedError

    def connect(self, client):
        with client, suppress(OSError), self.reach() as server:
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
def relay_to(*ports):
    relay = Relay(*ports)
    threading.Thread(target=relay.serve, daemon=True).start()
    with relay.listener:
        try:
            yield relay
        finally:
            relay.listener.shutdown(socket.SHUT_RDWR)
