"""A proxy that answers for some HTTPS hosts itself, so that a client keeps the name and stays on loopback."""

import datetime
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from select import select

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def certify(hosts, folder):
    """Writes authority.pem, and returns a server's context with a certificate from it."""
    key, now, day = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(), datetime.timedelta(days=1)

    def certificate(subject, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("authority", subject))
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - day).not_valid_after(now + day).add_extension(extension, False)
        return builder.sign(key, hashes.SHA256()).public_bytes(PEM)

    (folder / "authority.pem").write_bytes(certificate("authority", x509.BasicConstraints(True, None)))
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    names = x509.SubjectAlternativeName(map(x509.DNSName, hosts))
    (folder / "host.pem").write_bytes(certificate(hosts[0], names) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "host.pem")
    return context


@contextmanager
def tunnel(host, server, folder, *more_hosts):
    """Yields the variables by which a client's calls to https://HOST reach the plain server at `server`."""
    hosts = [host, *more_hosts]
    context = certify(hosts, folder)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request = list(iter(lambda: self.rfile.readline().strip(), b""))
            if not request[0].startswith(tuple(f"CONNECT {each}:443 ".encode() for each in hosts)):
                return
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with (
                suppress(OSError),
                context.wrap_socket(self.connection, server_side=True) as near,
                socket.create_connection(server.split(":")) as far,
            ):
                while data := (source := select([near, far], [], [])[0][0]).recv(1 << 16):
                    (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield {
                "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_address[1]}",
                "SSL_CERT_FILE": str(folder / "authority.pem"),
            }
        finally:
            proxy.shutdown()
