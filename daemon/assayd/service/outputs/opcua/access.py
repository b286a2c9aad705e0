"""The server's certificate, and who is let in. Left alone, asyncua admits anyone, "admin" to all."""

import hmac
import os
import secrets
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID
from msgspec import Struct

from assayd.errors import AssaydError
from assayd.service.outputs.network import read_setting_file
from assayd.service.outputs.opcua import Settings

_VALID_DAYS = 30 * 365  # nobody is there to renew it, and clients trust this very certificate


class Identity(Struct, frozen=True):
    """The server's certificate and key, and the application URI that the certificate names."""

    certificate: x509.Certificate
    key: rsa.RSAPrivateKey
    uri: str


def _read_certificate(path: Path, setting: str) -> x509.Certificate:
    data = read_setting_file(path, setting)
    try:
        return (x509.load_pem_x509_certificate if b"-----BEGIN" in data else x509.load_der_x509_certificate)(
            data
        )
    except ValueError:
        raise AssaydError(f"{path} is not a certificate in PEM or DER form. Check `{setting}`.") from None


def read_identity(cert_file: Path, key_file: Path) -> Identity:
    """A certificate and its key, checked against each other."""
    certificate, data = _read_certificate(cert_file, "cert_file"), read_setting_file(key_file, "key_file")
    try:
        key = serialization.load_pem_private_key(data, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError):
        raise AssaydError(f"{key_file} is not a PEM key without a pass phrase. Check `key_file`.") from None
    if not isinstance(key, rsa.RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise AssaydError(f"{key_file} is not the RSA key of {cert_file}. Check `key_file`.")
    uris = [
        uri
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)
    ]
    if not uris:
        raise AssaydError(f"{cert_file} has no URI as a subject alternative name, which OPC UA needs.")
    return Identity(certificate, key, uris[0])


def own_identity(folder: Path, host: str) -> Identity:
    """The self-signed certificate in a folder, made at the first start."""
    cert_file, key_file = folder / "certificate.der", folder / "key.pem"
    if not cert_file.exists():
        machine, key = socket.gethostname(), cert_gen.generate_private_key()
        names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(f"urn:{machine}:assayd")]
        for name in dict.fromkeys([machine, "localhost", "127.0.0.1", host]):
            try:
                names.append(x509.IPAddress(ip_address(name)))
            except ValueError:
                names.append(x509.DNSName(name.encode("idna").decode()))
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        certificate = cert_gen.generate_self_signed_app_certificate(
            key, f"assayd@{machine}"[:64], {"organizationName": "assayd"}, names, uses, _VALID_DAYS
        )
        try:
            folder.mkdir(exist_ok=True)
            with open(key_file, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(cert_gen.dump_private_key_as_pem(key))
            draft = cert_file.with_suffix(".new")
            draft.write_bytes(certificate.public_bytes(serialization.Encoding.DER))
            draft.replace(cert_file)
        except OSError as error:
            raise AssaydError(
                f"The OPC UA certificate cannot be kept in {folder}: {error.strerror}."
            ) from None
    return read_identity(cert_file, key_file)


class Doorkeeper(UserManager):
    """Gives those whom the settings admit the right to read."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._password = settings, settings.password() or ""
        self._trusted = {
            _read_certificate(path, "trusted").public_bytes(serialization.Encoding.DER)
            for path in settings.trusted
        }

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: Any = None,
    ) -> User | None:
        settings = self._settings
        # asyncua opens a channel without security even where no such endpoint is offered.
        if not certificate and not settings.admits_unencrypted:
            return None
        if self._trusted and not any(certificate.startswith(each) for each in self._trusted):  # or its chain
            return None
        if not username:
            return User(UserRole.User) if settings.admits_anonymous else None
        matches = hmac.compare_digest((password or "").encode(), self._password.encode())
        return User(UserRole.User, username) if matches and username == settings.username else None


class GuardedServer(InternalServer):
    """asyncua's core, less two ways past the login."""

    def register_external_session(self, session: InternalSession) -> None:
        # Whoever names a session's token may join it, and asyncua counts its tokens up from 1000.
        session.auth_token = ua.ByteStringNodeId(secrets.token_bytes(32))
        super().register_external_session(session)

    def register_server(self, server: Any, conf: Any = None) -> None:
        raise ServiceError(ua.StatusCodes.BadServiceUnsupported)
