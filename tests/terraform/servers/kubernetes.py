"""A Kubernetes control plane with no nodes."""

import http.client
import json
import ssl
from contextlib import ExitStack, closing, contextmanager

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from .process import free_ports, is_listening, running, tool

TOKEN = "s3cr3t-of-kubernetes"


class Kubernetes:
    def __init__(self, port, folder):
        self.port, self.url = port, f"https://127.0.0.1:{port}"
        self.certificate, self.config_file = folder / "certs/apiserver.crt", folder / "kubeconfig"
        self.stack_config = {"kubernetes:host": self.url, "kubernetes:insecure": "true"}

    def request(self, path):
        context = ssl.create_default_context(cafile=self.certificate)
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=30)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            response = connection.getresponse()
            return response.status, response.read()

    def get(self, path):
        """The object at this path, or None."""
        status, body = self.request(path)
        assert status in (200, 404), body
        return json.loads(body) if status == 200 else None

    def is_ready(self):
        try:
            return self.request("/readyz")[0] == 200
        except OSError:
            return False


@contextmanager
def kubernetes_server(folder):
    store_port, peer_port, port = free_ports(3)
    store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
    cluster = Kubernetes(port, folder)
    _write_credentials(folder, cluster)
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    api = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-account-issuer={cluster.url} --service-cluster-ip-range=10.0.0.0/24
        --disable-admission-plugins=ServiceAccount"""
    # A namespace is never deleted without its controller.
    manager = "--kubeconfig=kubeconfig --controllers=namespace,garbagecollector --leader-elect=false --secure-port=0"
    with ExitStack() as stack:
        for name, options, ready in [
            ("etcd", etcd, lambda: is_listening(store_port)),
            ("kube-apiserver", api, cluster.is_ready),
            ("kube-controller-manager", manager, lambda: True),
        ]:
            stack.enter_context(running([tool(f"conda/bin/{name}"), *options.split()], folder / f"{name}.log", ready))
        yield cluster


def _write_credentials(folder, cluster):
    key = rsa.generate_private_key(65537, 2048)
    (folder / "accounts.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    server = {"server": cluster.url, "certificate-authority": str(cluster.certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    cluster.config_file.write_text(json.dumps(kubeconfig))
