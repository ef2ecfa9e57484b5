"""An account in PostgreSQL, with a password and a certificate."""

import pulumi
import pulumi_postgresql as postgresql
import pulumi_random as random
import pulumi_tls as tls

suffix = random.RandomId("suffix", byte_length=4)
password = random.RandomPassword("password", length=20, special=False)
role = postgresql.Role(
    "app",
    name=suffix.hex.apply(lambda digits: f"app_{digits}"),
    login=True,
    password=password.result,
    connection_limit=5,
)
database = postgresql.Database("shop", name="shop")
postgresql.Grant(
    "create", database=database.name, role=role.name, object_type="database", privileges=["CREATE", "CONNECT"]
)

authority_key = tls.PrivateKey("authority", algorithm="ECDSA", ecdsa_curve="P256")
authority = tls.SelfSignedCert(
    "authority",
    private_key_pem=authority_key.private_key_pem,
    is_ca_certificate=True,
    subject=tls.SelfSignedCertSubjectArgs(common_name="Shop authority"),
    validity_period_hours=48,
    allowed_uses=["cert_signing"],
)
key = tls.PrivateKey("client", algorithm="ED25519")
request = tls.CertRequest("client", private_key_pem=key.private_key_pem, subject={"common_name": role.name})
certificate = tls.LocallySignedCert(
    "client",
    cert_request_pem=request.cert_request_pem,
    ca_private_key_pem=authority_key.private_key_pem,
    ca_cert_pem=authority.cert_pem,
    validity_period_hours=24,
    allowed_uses=["client_auth"],
)

pulumi.export("role", role.name)
pulumi.export("password", password.result)
pulumi.export("key", key.private_key_pem)
pulumi.export("authority", authority.cert_pem)
pulumi.export("authorityName", authority.subject.common_name)
pulumi.export("certificate", certificate.cert_pem)
pulumi.export("publicKey", tls.get_public_key_output(private_key_pem=key.private_key_pem).public_key_pem)
