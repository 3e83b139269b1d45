"""libpq's connection strings, as a URL or as `host=db dbname=moorage`, read into parameters.

No message quotes the string: after a slip in the quoting, any part of it may be a password.
"""

import configparser
import difflib
import os
import re
from pathlib import Path
from urllib.parse import unquote

from moorage.wire.errors import MoorageError

# Each parameter, and the variable that gives its default.
PARAMETERS = {
    "application_name": "PGAPPNAME",
    "channel_binding": "PGCHANNELBINDING",
    "client_encoding": None,
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "dbname": "PGDATABASE",
    "fallback_application_name": None,
    "gssdelegation": "PGGSSDELEGATION",
    "gssencmode": "PGGSSENCMODE",
    "gsslib": "PGGSSLIB",
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "keepalives": None,
    "keepalives_count": None,
    "keepalives_idle": None,
    "keepalives_interval": None,
    "krbsrvname": "PGKRBSRVNAME",
    "load_balance_hosts": "PGLOADBALANCEHOSTS",
    "options": "PGOPTIONS",
    "passfile": "PGPASSFILE",
    "password": "PGPASSWORD",
    "port": "PGPORT",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "search_path": None,  # not libpq's, but usual in URLs for asyncpg
    "service": "PGSERVICE",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "sslcert": "PGSSLCERT",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcompression": None,
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslkey": "PGSSLKEY",
    "sslmode": "PGSSLMODE",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslpassword": None,
    "sslrootcert": "PGSSLROOTCERT",
    "sslsni": "PGSSLSNI",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "tcp_user_timeout": None,
    "user": "PGUSER",
}

_MEANT_FOR_A_SERVER = re.compile(
    r"://|password\s*=|^\s*postgres(ql)?(:|//)|^[\w\s]+=|^(?!\.*/[^/]).*:.*@", re.IGNORECASE
)
_URL = re.compile(
    r"postgres(?:ql)?(?:\+asyncpg)?://(?:(?P<user>[^:@/?#]*)(?::(?P<password>[^@/?#]*))?@)?"
    r"(?P<hosts>[^@/?#]*)(?:/(?P<dbname>[^@?#]*))?(?:\?(?P<query>[^#]*))?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>[^:\[]*))(?::(?P<port>[0-9]*))?")
_PAIR = re.compile(r"(\w+)\s*=\s*+(?:'((?:\\.|[^\\'])*)'|(?!')((?:\\.|[^\\\s])*))\s*", re.DOTALL)

# Messages quote these parameters, so a value that may hold a password is refused.
_MISPLACED = {"host": "://|[=@]", "hostaddr": "://|[=@]", "dbname": "://|:.*@"}

_BAD_URL = (
    "--db is neither a file's path nor postgresql://USER:PASSWORD@HOST:PORT/NAME; "
    "in a URL, percent-encode any @ / ? or # of the user and password; begin a path with ./"
)
_BAD_PAIRS = (
    "--db is neither a file's path nor of the form host=HOST dbname=NAME; part the pairs with "
    "spaces, put a value that is empty or has spaces in single quotes, and begin a path with ./"
)


def is_conninfo(location: str) -> bool:
    """True of faulty ones too, which must not become the name of a SQLite file."""
    return bool(_MEANT_FOR_A_SERVER.search(location))


def parse(conninfo: str) -> dict[str, str]:
    """What the string says, then its service's entry, then the PG* variables."""
    is_url = re.match(r"[^=]*[:/]", conninfo)
    given = _known(_url_pairs(conninfo.strip()) if is_url else _keyword_pairs(conninfo), "--db")
    defaults = {key: os.environ.get(name, "") for key, name in PARAMETERS.items() if name}
    if service := given.get("service", defaults["service"]):
        defaults |= _service(service)
    return {key: value for key, value in (defaults | given).items() if value}


def _url_pairs(url: str) -> list[tuple[str, str]]:
    if not (parts := _URL.fullmatch(url)):
        raise MoorageError(_BAD_URL)
    hosts, ports = [], []
    for each in parts["hosts"].split(","):
        if not (host := _HOST.fullmatch(each)):
            raise MoorageError(
                "--db has a port or an option that Postgres cannot use; write each host as "
                "HOST:PORT or [IPV6]:PORT, and part them with commas"
            )
        hosts.append(host["ipv6"] or host["name"])
        ports.append(host["port"] or "")
    pairs = [(key, parts[key]) for key in ("user", "password", "dbname")]
    pairs += [("host", ",".join(hosts)), ("port", ",".join(ports) if any(ports) else "")]
    pairs = [(key, value) for key, value in pairs if value]
    for each in filter(None, (parts["query"] or "").split("&")):
        key, equals, value = each.partition("=")
        if not equals:
            raise MoorageError(_BAD_URL)
        pairs.append(("sslmode", "require") if each == "ssl=true" else (key, value))
    return [(unquote(key), unquote(value)) for key, value in pairs]


def _keyword_pairs(text: str) -> list[tuple[str, str]]:
    pairs, rest = [], text.lstrip()
    while rest:
        if not (pair := _PAIR.match(rest)):
            raise MoorageError(_BAD_PAIRS)
        pairs.append((pair[1], re.sub(r"\\(.)", r"\1", pair[2] or pair[3] or "")))
        rest = rest[pair.end() :]
    return pairs


def _known(pairs: list[tuple[str, str]], source: str) -> dict[str, str]:
    before = "at its start"
    for key, value in pairs:
        if key not in PARAMETERS:
            like = difflib.get_close_matches(key.lower(), PARAMETERS, n=1, cutoff=0.75)
            like = ["sslmode"] if key.lower() in ("ssl", "tls") else like
            remedy = f"did you mean {like[0]}?" if like else "remove it, or begin a path with ./"
            raise MoorageError(f"{source} has an unknown parameter {before}; {remedy}")
        if not key.endswith("password") and re.search(r"password\s*=", value, re.IGNORECASE):
            raise MoorageError(
                f"{source}: the value of {key} runs on into the password; part the pairs with "
                "spaces (with & in a URL), and write an empty value as ''"
            )
        if key in _MISPLACED and re.search(_MISPLACED[key], value):
            raise MoorageError(
                f"{source}: {key} holds a URL or other parameters; give a URL as the whole "
                "string, and part pairs with spaces"
            )
        before = f"after {key}"
    return dict(pairs)


def _service(name: str) -> dict[str, str]:
    files = [Path(os.environ.get("PGSERVICEFILE") or Path.home() / ".pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        files.append(Path(folder, "pg_service.conf"))
    for file in files:
        services = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=")
        try:
            services.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):
            raise MoorageError(f"{file} must hold [SERVICE] and KEY=VALUE lines") from None
        if services.has_section(name):
            return _known(services.items(name), str(file))
    raise MoorageError(f"the service of --db or PGSERVICE is not in {files[0]}; add it there")
