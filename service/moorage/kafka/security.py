"""TLS and SASL for Kafka, from MOORAGE_KAFKA_* variables."""

import os
import re
import ssl
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import AuthenticationFailedError

from moorage.runtime.environment import secret
from moorage.wire.errors import MoorageError

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
_TOKEN = "MOORAGE_KAFKA_TOKEN"


def security_options() -> dict[str, Any]:
    """Keyword arguments for each of aiokafka's connections."""
    protocol = _choice("MOORAGE_KAFKA_SECURITY_PROTOCOL", PROTOCOLS)
    options: dict[str, Any] = {"security_protocol": protocol}
    ca, certificate, key = (
        os.environ.get(f"MOORAGE_KAFKA_{name}_FILE") or None for name in ("CA", "CERT", "KEY")
    )
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls(ca, certificate, key)
    elif ca or certificate or key:
        raise _unused("TLS files are", protocol, "SSL or SASL_SSL")
    return options | _sasl(protocol)


def _sasl(protocol: str) -> dict[str, Any]:
    username, password = secret("MOORAGE_KAFKA_USERNAME"), secret("MOORAGE_KAFKA_PASSWORD")
    has_token = bool(os.environ.get(_TOKEN) or os.environ.get(f"{_TOKEN}_FILE"))
    if not protocol.startswith("SASL"):
        if username or password or has_token:
            raise _unused("a user name, password or token is", protocol, "SASL_SSL")
        return {}
    mechanism = _choice("MOORAGE_KAFKA_SASL_MECHANISM", MECHANISMS)
    if mechanism == "OAUTHBEARER":
        _token()  # so that a missing one is reported before any connection
        return {"sasl_mechanism": mechanism, "sasl_oauth_token_provider": _FreshToken()}
    if has_token:
        raise MoorageError(
            f"a token is set for Kafka, which {mechanism} would not use; "
            "set MOORAGE_KAFKA_SASL_MECHANISM to OAUTHBEARER"
        )
    if not username or not password:
        raise MoorageError(
            f"{protocol} needs MOORAGE_KAFKA_USERNAME, and MOORAGE_KAFKA_PASSWORD or "
            "MOORAGE_KAFKA_PASSWORD_FILE; set them"
        )
    return {
        "sasl_mechanism": mechanism,
        "sasl_plain_username": username,
        "sasl_plain_password": password,
    }


class _FreshToken(AbstractTokenProvider):  # type: ignore[misc]
    """Reads the file for each connection, since tokens expire and something else renews them."""

    async def token(self) -> str:
        try:
            return _token()
        except MoorageError as error:
            # aiokafka tries again after this kind, and the file may be half written.
            raise AuthenticationFailedError(str(error)) from None


def _token() -> str:
    if (token := secret(_TOKEN)) is None:
        raise MoorageError(f"OAUTHBEARER needs a token; set {_TOKEN}_FILE to a file that holds it")
    if not re.fullmatch(r"[!-~]+", token.strip()):
        path = os.environ.get(f"{_TOKEN}_FILE")
        place = _TOKEN if os.environ.get(_TOKEN) else f"{_TOKEN}_FILE: {path}"
        raise MoorageError(f"{place} holds no token; put the token there, and nothing else")
    return token.strip()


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
