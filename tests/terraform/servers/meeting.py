"""A relay in front of moto that shows, without a clock, that buckets are created at the same time."""

import http.client
import re
import threading
from contextlib import closing, contextmanager

from .web import serving


@contextmanager
def buckets_must_meet(moto, count):
    """Yields an endpoint that holds each request to create a bucket until `count` of them wait."""
    meeting = threading.Barrier(count, timeout=90)

    def relay(method, path, headers, body):
        if method == "PUT" and re.fullmatch(r"/[^/?]+/?", path):
            try:
                meeting.wait()
            except threading.BrokenBarrierError:
                return 400, {}, b"<Error><Code>CreatedAlone</Code><Message>no other create came</Message></Error>"
        with closing(http.client.HTTPConnection("127.0.0.1", moto.port)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            framing = ("content-length", "transfer-encoding", "connection")
            kept = {name: value for name, value in response.getheaders() if name.lower() not in framing}
            return response.status, kept, response.read()

    with serving(relay) as host:
        yield f"http://{host}"
