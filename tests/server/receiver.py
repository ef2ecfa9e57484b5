"""Takes webhooks on loopback, and checks each signature as the Standard Webhooks specification has it."""

import base64
import hmac
import json
import time
from contextlib import contextmanager

from tests.cli.conftest import wait_until
from tests.terraform.servers.web import serving


class Receiver:
    def __init__(self):
        self.secret, self.requests, self.statuses = None, [], []

    def answer(self, _, path, headers, body):
        self.requests.append((path, headers, body))
        return self.statuses.pop(0) if self.statuses else 204, {"Location": "/elsewhere"}, b""

    def is_signed(self, headers, body):
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        return signature == headers["webhook-signature"] and abs(time.time() - int(headers["webhook-timestamp"])) < 300

    def events(self, kind=None):
        assert all(self.is_signed(headers, body) for _, headers, body in self.requests)
        return [
            event for event in (json.loads(body) for *_, body in self.requests) if kind in (None, event.get("type"))
        ]

    def awaits(self, kind=None, count=1):
        wait_until(lambda: len(self.events(kind)) >= count)
        return self.events(kind)


@contextmanager
def receiving(server, **settings):
    receiver = Receiver()
    with serving(receiver.answer) as host:
        webhook = server.call("POST /api/webhooks", {"name": "hook", "url": f"http://{host}/s3cr3t-path"} | settings)
        receiver.secret, receiver.api = webhook["secret"], f"/api/webhooks/{webhook['id']}"
        yield receiver
