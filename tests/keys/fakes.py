"""What the fakes of Google's and Azure's services share."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric import rsa

RSA_KEY = rsa.generate_private_key(65537, 2048)


def reply(status=200, /, **body):
    return status, {"Content-Type": "application/json"}, json.dumps(body).encode()


def lowered(headers):
    return {name.lower(): value for name, value in headers.items()}


def to_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def from_base64url(text):
    assert not set(text) & set("+/="), text
    return base64.urlsafe_b64decode(text + "==")
