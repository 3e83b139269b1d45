"""What libpq's parameters ask for, in asyncpg's terms. A safeguard that it lacks is refused."""

import random
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from moorage.runtime.environment import secret
from moorage.wire.errors import MoorageError

CONNECT_TIMEOUT_S = 3

# asyncpg reads these as libpq does.
_PASSED_ON = (
    "user",
    "dbname",
    "passfile",
    "options",
    "search_path",
    "application_name",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslpassword",
    "sslcrl",
    "sslnegotiation",
    "ssl_min_protocol_version",
    "ssl_max_protocol_version",
    "krbsrvname",
    "gsslib",
)
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "channel_binding": ("disable", "prefer", "require"),
    "load_balance_hosts": ("disable", "random"),
    "target_session_attrs": (
        "any",
        "read-write",
        "read-only",
        "primary",
        "standby",
        "prefer-standby",
    ),
    # Of these four, libpq knows further values that asyncpg cannot honour.
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
}
_UNSUPPORTED = {
    "require_auth": "have the server prove who it is with sslmode=verify-full",
    "requirepeer": "protect the socket with the permissions of its folder",
    "sslcrldir": "name one file of revocations with sslcrl",
}
# As in libpq, one that the system lacks has no effect. macOS says TCP_KEEPALIVE for the first.
_TCP_OPTIONS = {
    "keepalives_idle": ("TCP_KEEPIDLE", "TCP_KEEPALIVE"),
    "keepalives_interval": ("TCP_KEEPINTVL",),
    "keepalives_count": ("TCP_KEEPCNT",),
    "tcp_user_timeout": ("TCP_USER_TIMEOUT",),
}


class Host(NamedTuple):
    name: str  # or a Unix socket's folder; empty for the usual ones
    port: int

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


@dataclass(frozen=True)
class Settings:
    name: str  # fit for messages
    hosts: list[Host]
    target: str  # target_session_attrs
    connect_timeout_s: int  # for each host
    socket_options: list[tuple[int, int, int]]
    channel_binding: bool  # asked for, and made up for by verifying the certificate
    dsn: str = field(repr=False)  # all else but the password
    password: str | None = field(repr=False)


def settings_of(parameters: dict[str, str], read_only: bool) -> Settings:
    _check(parameters)
    given = parameters | _tls(parameters)
    given.setdefault("application_name", given.get("fallback_application_name", "moorage"))
    hosts = _hosts(given)
    name = f"postgresql://{','.join(map(str, hosts))}/{given.get('dbname', '')}"
    channel_binding = given.get("channel_binding") == "require"
    if channel_binding and any(host.name[:1] in ("", "/") for host in hosts):
        raise MoorageError("--db: channel_binding=require needs TLS; name a host, not a socket")
    if given.get("load_balance_hosts") == "random":
        random.shuffle(hosts)
    return Settings(
        name=name,
        hosts=hosts,
        target=given.get("target_session_attrs", "any" if read_only else "read-write"),
        connect_timeout_s=_number(given, "connect_timeout") or CONNECT_TIMEOUT_S,
        socket_options=_socket_options(given),
        channel_binding=channel_binding,
        dsn="postgresql://?" + urlencode({key: given[key] for key in _PASSED_ON if key in given}),
        password=secret("MOORAGE_DB_PASSWORD") or given.get("password"),
    )


def _check(given: dict[str, str]) -> None:
    for key, choices in _CHOICES.items():
        if key in given and given[key] not in choices:
            raise MoorageError(f"--db: Moorage takes {key} only as {' or '.join(choices)}")
    for key, remedy in _UNSUPPORTED.items():
        if key in given:
            raise MoorageError(f"--db: Moorage cannot enforce {key}; remove it, and {remedy}")
    if (roots := given.get("sslrootcert", "system")) != "system" and not Path(roots).is_file():
        raise MoorageError("--db: the file that sslrootcert names is missing; check its path")


def _tls(given: dict[str, str]) -> dict[str, str]:
    mode, roots = given.get("sslmode"), given.get("sslrootcert")
    if given.get("channel_binding") == "require":
        # asyncpg has no channel binding. Verifying the certificate keeps out a man in the middle
        # too, and hosted databases, whose URLs ask for binding, have public certificates.
        if mode == "disable":
            raise MoorageError("--db: channel_binding=require needs TLS; remove sslmode=disable")
        roots = roots or _own_roots() or "system"
    elif mode in ("verify-ca", "verify-full") and not (roots or _own_roots()):
        raise MoorageError(
            f"--db: sslmode={mode} needs certificate authorities; "
            "name a file of them with sslrootcert, or write sslrootcert=system"
        )
    elif roots != "system":
        return {}
    elif mode not in (None, "verify-full"):  # anybody can get a certificate for some other name
        raise MoorageError("--db: sslrootcert=system needs sslmode=verify-full")
    if roots == "system" and not (roots := ssl.get_default_verify_paths().cafile):
        raise MoorageError(
            "--db needs the system's certificate authorities, and there are none; "
            "name a file of them with sslrootcert or SSL_CERT_FILE"
        )
    return {"sslmode": "verify-full", "sslrootcert": roots}


def _own_roots() -> str | None:
    own = Path("~/.postgresql/root.crt").expanduser()
    return str(own) if own.exists() else None


def _hosts(given: dict[str, str]) -> list[Host]:
    if "hostaddr" in given and given.get("sslmode") == "verify-full":
        raise MoorageError("--db: a certificate is verified only without hostaddr; give host alone")
    names = given.get("hostaddr", given.get("host", "")).split(",")
    ports = given.get("port", "").split(",")
    if len(ports) == 1:
        ports *= len(names)
    if len(ports) != len(names):
        raise MoorageError(
            f"--db has {len(names)} hosts and {len(ports)} ports; give one port, or one for each"
        )
    numbers = [_number({"port": port or "5432"}, "port") for port in ports]
    if not all(0 < number < 2**16 for number in numbers):
        raise MoorageError("--db has a port that Postgres cannot use; give one from 1 to 65535")
    return list(map(Host, names, numbers))


def _socket_options(given: dict[str, str]) -> list[tuple[int, int, int]]:
    keepalives = "keepalives" not in given or bool(_number(given, "keepalives"))
    options: list[tuple[int, int, int]] = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, keepalives)]
    for key, names in _TCP_OPTIONS.items():
        if value := _number(given, key):
            known = [getattr(socket, name) for name in names if hasattr(socket, name)]
            options += [(socket.IPPROTO_TCP, option, value) for option in known]
    return options


def _number(given: dict[str, str], key: str) -> int:
    """Zero, which stands for the default, if it is missing or negative."""
    try:
        return min(max(int(given.get(key, 0)), 0), 2**31 - 1)
    except ValueError:
        raise MoorageError(f"--db: {key} must be a whole number") from None
