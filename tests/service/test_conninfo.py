"""Connection strings mean what they do to psql, and no message gives a password away."""

import socket

import pytest
from sqlalchemy import text

from moorage.log.conninfo import PARAMETERS, parse
from moorage.log.database import Database
from moorage.log.store import open_log
from moorage.wire.errors import MoorageError
from scripts.local_services import free_port


@pytest.fixture
def no_defaults(monkeypatch):
    for variable in filter(None, PARAMETERS.values()):
        monkeypatch.delenv(variable, raising=False)


MEANINGS = {
    "postgresql://": {},
    "postgres://me:p%40ss+@db/my%20log": {
        "user": "me",
        "password": "p@ss+",
        "host": "db",
        "dbname": "my log",
    },
    "postgresql://db/x\n": {"host": "db", "dbname": "x"},
    "postgresql://a:1,[::1],c:3": {"host": "a,::1,c", "port": "1,,3"},
    "postgresql://%2Frun%2Fpg/x": {"host": "/run/pg", "dbname": "x"},
    "postgresql://a/x?host=b&user=me@b": {"host": "b", "dbname": "x", "user": "me@b"},
    "postgresql://?ssl=true&options=-c%20a=b": {"sslmode": "require", "options": "-c a=b"},
    " host = a,b  port=1,2 ": {"host": "a,b", "port": "1,2"},
    r"password='it\'s a \\ ://' user='' host=::1": {"password": "it's a \\ ://", "host": "::1"},
    r"dbname=a dbname=b\ c": {"dbname": "b c"},
}


@pytest.mark.parametrize(("conninfo", "meaning"), MEANINGS.items())
def test_both_forms_are_read(no_defaults, conninfo, meaning):
    assert parse(conninfo) == meaning


def test_the_string_outranks_its_service_which_outranks_variables(
    no_defaults, tmp_path, monkeypatch
):
    entry = "[prod]\nhost=a,b\nuser=theirs\npassword=100%\n"
    (tmp_path / "services").write_text(entry, encoding="utf-8-sig", newline="\r\n")  # as Notepad
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.setenv("PGHOST", "c")
    monkeypatch.setenv("PGPORT", "7")
    meaning = {"service": "prod", "host": "a,b", "port": "7", "user": "me", "password": "100%"}
    assert parse("service=prod user=me") == meaning
    with pytest.raises(MoorageError, match=r"is not in .*services"):
        parse("service=test")


REFUSALS = {
    "{at} dbname=x": "cannot use the database postgresql://127.0.0.1:",
    "{at} password=hunter2": "cannot use the database",
    "{at} password='hunter2": "single quotes",
    "{at} password=my hunter2": "single quotes",
    "{at} password=my hunter2=x": "unknown parameter after password",
    "{at} dbname= password=hunter2": "dbname runs on into the password",
    "Host=127.0.0.1;Password=hunter2": "did you mean host?",
    "{at} sslmod=verify-full": "did you mean sslmode?",
    "{at} sslmode=hunter2": "sslmode only as disable or",
    "{at} connect_timeout=hunter2": "connect_timeout must be a whole number",
    "{at} port=1,2": "1 hosts and 2 ports",
    "{at} port=70000": "from 1 to 65535",
    "{at} require_auth=scram-sha-256": "cannot enforce require_auth",
    "{at} gssencmode=require": "gssencmode only as disable or prefer",
    "{at} channel_binding=require sslmode=disable": "needs TLS",
    "host=/nowhere channel_binding=require": "needs TLS",
    "{at} sslrootcert=system sslmode=require": "needs sslmode=verify-full",
    "{at} sslmode=verify-full sslrootcert=missing.pem": "sslrootcert",
    "{at} sslmode=verify-full": "or write sslrootcert=system",
    "{at} ssl=require": "did you mean sslmode?",
    "{at} dbname=postgresql://me:hunter2@127.0.0.1/x": "dbname holds a URL",
    "host=me:hunter2@127.0.0.1": "host holds a URL",
    "host=127.0.0.1,port=1,user=me": "part pairs with spaces",
    "postgresql//me:hunter2@127.0.0.1/x": "neither a file's path nor",
    "me:hunter2@127.0.0.1:5432": "neither a file's path nor",
    "postgresql:/me:hunter2@127.0.0.1/x": "neither a file's path nor",
    "postgresql://me:hunter2@x@127.0.0.1/x": "percent-encode",
    "postgresql://127.0.0.1/x?password=my&hunter2": "percent-encode",
}


@pytest.mark.parametrize(("conninfo", "complaint"), REFUSALS.items())
async def test_a_string_that_cannot_work_makes_no_file(
    no_defaults, tmp_path, monkeypatch, conninfo, complaint
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(MoorageError) as refusal:
        async with open_log(
            conninfo.format(at=f"host=127.0.0.1 port={free_port()}"), "p", "create"
        ):
            pass
    assert complaint in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", ["./pool=a.db", "./me:1@home.db", "me@home.db", "10:30.db"])
async def test_a_path_may_hold_what_a_connection_string_does(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    async with open_log(path, "a", "create"):
        assert (tmp_path / path).exists()


async def test_parameters_reach_the_server_and_the_socket(postgres):
    pairs = " ".join(f"{key}='{value}'" for key, value in parse(postgres).items())
    database = Database(
        f"{pairs} connect_timeout=10 channel_binding=prefer gssencmode=disable client_encoding=UTF8"
        " keepalives=1 keepalives_idle=30 keepalives_interval=7 keepalives_count=4"
        " tcp_user_timeout=9000 application_name='my copy' options='-c work_mem=5MB'"
    )
    async with database.connect() as connection:
        settings = text("SELECT current_setting('application_name'), current_setting('work_mem')")
        assert (await connection.execute(settings)).one() == ("my copy", "5MB")
        sock = (await connection.get_raw_connection()).driver_connection.socket
        assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 7
        assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT) == 4
    await database.close()
