"""Self-signed certificates for servers and clients on loopback."""

from ipaddress import ip_address

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID


def certificate(folder, name):
    """The paths of a new PEM certificate for 127.0.0.1 and the URI urn:NAME, and of its key."""
    key = cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{name}"), x509.IPAddress(ip_address("127.0.0.1"))]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    made = cert_gen.generate_self_signed_app_certificate(key, name, {}, names, uses)
    paths = folder / f"{name}.pem", folder / f"{name}-key.pem"
    paths[0].write_bytes(made.public_bytes(Encoding.PEM))
    paths[1].write_bytes(cert_gen.dump_private_key_as_pem(key))
    return paths
