"""TLS and SASL for Kafka, from MOORAGE_KAFKA_* variables."""

import os
import ssl
from typing import Any

from moorage.environment import secret
from moorage.wire.errors import MoorageError

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def security_options() -> dict[str, Any]:
    """Keyword arguments for any aiokafka client."""
    protocol = _choice("MOORAGE_KAFKA_SECURITY_PROTOCOL", PROTOCOLS)
    options: dict[str, Any] = {"security_protocol": protocol}
    username, password = secret("MOORAGE_KAFKA_USERNAME"), secret("MOORAGE_KAFKA_PASSWORD")
    ca, certificate, key = (
        os.environ.get(f"MOORAGE_KAFKA_{name}_FILE") or None for name in ("CA", "CERT", "KEY")
    )
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls(ca, certificate, key)
    elif ca or certificate or key:
        raise _unused("TLS files are", protocol, "SSL or SASL_SSL")
    if protocol.startswith("SASL"):
        if not username or not password:
            raise MoorageError(
                f"{protocol} needs MOORAGE_KAFKA_USERNAME, and MOORAGE_KAFKA_PASSWORD or "
                "MOORAGE_KAFKA_PASSWORD_FILE; set them"
            )
        options["sasl_mechanism"] = _choice("MOORAGE_KAFKA_SASL_MECHANISM", MECHANISMS)
        options.update(sasl_plain_username=username, sasl_plain_password=password)
    elif username or password:
        raise _unused("a user name or password is", protocol, "SASL_SSL")
    return options


def _choice(variable: str, choices: tuple[str, ...]) -> str:
    value = (os.environ.get(variable) or choices[0]).upper()
    if value not in choices:
        raise MoorageError(f"{variable} is {value!r}; set it to one of {', '.join(choices)}")
    return value


def _unused(what: str, protocol: str, wanted: str) -> MoorageError:
    return MoorageError(
        f"{what} set for Kafka, which {protocol} would not use; "
        f"set MOORAGE_KAFKA_SECURITY_PROTOCOL to {wanted}"
    )


def _tls(ca: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            password = secret("MOORAGE_KAFKA_KEY_PASSWORD") or ""  # None would prompt
            context.load_cert_chain(certificate, key, password)
    except OSError as error:
        raise MoorageError(
            f"cannot load Kafka's TLS files: {error.strerror}; check that MOORAGE_KAFKA_CA_FILE, "
            "_CERT_FILE and _KEY_FILE name PEM files"
        ) from None
    return context
