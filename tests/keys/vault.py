"""A real Vault in development mode, with TLS and the transit engine."""

import http.client
import json
import ssl
from contextlib import closing, contextmanager

from tests.terraform.servers.process import free_ports, running, tool

ROOT_TOKEN = "s3cr3t-root-token"


class Vault:
    def __init__(self, port, folder):
        self.port, self.authority = port, folder / "vault-ca.pem"
        self.env = {
            "VAULT_ADDR": f"https://127.0.0.1:{port}",
            "VAULT_TOKEN": ROOT_TOKEN,
            "VAULT_CACERT": str(self.authority),
        }

    def post(self, path, **body):
        context = ssl.create_default_context(cafile=self.authority)
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=context)) as connection:
            connection.request("POST", f"/v1/{path}", json.dumps(body), {"X-Vault-Token": ROOT_TOKEN})
            response = connection.getresponse()
            text = response.read()
        assert response.status < 300, text
        return json.loads(text or "{}")

    def token(self, path):
        """A new token that may write to that path alone."""
        name = path.replace("/", "-").replace("*", "all")
        self.post(f"sys/policies/acl/{name}", policy=f'path "{path}" {{ capabilities = ["update"] }}')
        return self.post("auth/token/create", policies=[name])["auth"]["client_token"]


@contextmanager
def vault_server(folder):
    # Vault also listens on the next port up, for its cluster.
    above, port = free_ports(2)
    while above != port + 1:
        above, (port,) = port, free_ports(1)
    command = [tool("vault/bin/vault"), "server", "-dev-tls", "-dev-no-store-token", f"-dev-tls-cert-dir={folder}"]
    command += [f"-dev-listen-address=127.0.0.1:{port}", f"-dev-root-token-id={ROOT_TOKEN}"]
    log = folder / "vault.log"
    with running(command, log, lambda: "Root Token:" in log.read_text(), {"HOME": str(folder)}):
        vault = Vault(port, folder)
        for engine in ("transit", "team/transit"):
            vault.post(f"sys/mounts/{engine}", type="transit")
        vault.post("transit/keys/stacks")
        yield vault
