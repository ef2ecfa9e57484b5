"""moto, which stands in for AWS."""

import http.client
import sys
from contextlib import closing, contextmanager

import boto3
from botocore.config import Config

from .process import free_ports, is_listening, running

REGION = "us-east-1"
KEY = "testing"
STACK_CONFIG = {
    "aws:region": REGION,
    "aws:s3UsePathStyle": "true",
    "aws:skipCredentialsValidation": "true",
    "aws:skipMetadataApiCheck": "true",
    # With an account id, the provider would put it before the endpoint's host name to tag a bucket.
    "aws:skipRequestingAccountId": "true",
}


class Moto:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, service, region=REGION):
        config = Config(s3={"addressing_style": "path"}, proxies={}, defaults_mode="legacy")
        return boto3.Session(KEY, KEY, region_name=region).client(service, endpoint_url=self.url, config=config)

    def buckets(self):
        return {bucket["Name"] for bucket in self.client("s3").list_buckets()["Buckets"]}

    def roles(self):
        return {role["RoleName"]: role for role in self.client("iam").list_roles()["Roles"]}

    def reset(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/moto-api/reset")
            assert connection.getresponse().status == 200


@contextmanager
def moto_server(folder, managed_policies=False):
    (port,) = free_ports(1)
    moto = Moto(port)
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    env = moto.env | {
        "HOME": str(folder),
        "MOTO_PORT": str(port),
        "MOTO_IAM_LOAD_MANAGED_POLICIES": str(managed_policies),
    }
    with running(command, folder / "moto.log", lambda: is_listening(port), env):
        yield moto
