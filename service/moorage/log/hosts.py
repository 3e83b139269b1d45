"""Choosing one of a connection string's hosts. All are tried at once, so none holds up another."""

import asyncio
import contextlib
import ssl
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import asyncpg

from moorage.log.connection import FAILURES, Connection, connect
from moorage.log.errors import reason_for
from moorage.log.settings import Host, Settings
from moorage.log.watchdog import SILENCE_S

WAIT_FOR_OTHERS_S = 0.5
ASK_AGAIN_S = 0.5

_IS_STANDBY = "pg_is_in_recovery()"
_IS_READ_ONLY = "current_setting('transaction_read_only') = 'on'"
# What makes a server unfit for each target_session_attrs, and how to say so.
_UNFIT = {
    "read-write": (_IS_READ_ONLY, "the server is read-only"),
    "read-only": (f"NOT {_IS_READ_ONLY}", "the server is not read-only"),
    "primary": (_IS_STANDBY, "the server is a standby"),
    "standby": (f"NOT {_IS_STANDBY}", "the server is not a standby"),
}
_TIMELINE = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"


class _Candidate(NamedTuple):
    host: Host
    connection: Connection
    is_standby: bool
    timeline: int  # of a primary; each promotion raises it


async def _connect_to(settings: Settings, host: Host) -> Connection:
    """Raises an OSError if the server is not of the kind that is wanted."""
    try:
        connection = await connect(settings, host)
    except ssl.SSLCertVerificationError as error:
        if not settings.channel_binding:
            raise
        raise ConnectionError(
            "Moorage meets channel_binding=require by verifying the server's certificate, which "
            f"failed ({error.verify_message}); name its authority with sslrootcert"
        ) from None
    try:
        if settings.target in _UNFIT:
            unfit, complaint = _UNFIT[settings.target]
            if await connection.count(f"SELECT WHERE {unfit}"):
                raise ConnectionError(complaint)
    except BaseException:
        connection.drop()
        raise
    connection.open_probe = partial(connect, settings, host)
    return connection


async def reconnect(settings: Settings, host: Host) -> Connection:
    """To the host in use. However long connect_timeout is, it fails once another could serve."""
    others = [each for each in settings.hosts if each != host]
    if not others:
        return await _connect_to(settings, host)
    async with asyncio.timeout(None) as timeout:
        looking = asyncio.create_task(_end_if_one_answers(replace(settings, hosts=others), timeout))
        try:
            return await _connect_to(settings, host)
        finally:
            looking.cancel()


async def _end_if_one_answers(settings: Settings, timeout: asyncio.Timeout) -> None:
    await asyncio.sleep(SILENCE_S)
    while True:
        with contextlib.suppress(*FAILURES):
            _, connection = await choose(settings)
            connection.drop()
            timeout.reschedule(0)
            return
        await asyncio.sleep(ASK_AGAIN_S)


async def choose(settings: Settings) -> tuple[Host, Connection]:
    if len(settings.hosts) == 1:
        return settings.hosts[0], await _connect_to(settings, settings.hosts[0])
    tries = [asyncio.create_task(_examine(settings, host)) for host in settings.hosts]
    chosen = None
    try:
        first_tries = tries.copy()
        while not _answered(tries) and not all(each.done() for each in first_tries):
            if await _one_ends(tries, ASK_AGAIN_S):
                continue
            # A replica may be promoted while the silent primary uses up its connect_timeout.
            for index, each in enumerate(tries):
                if each.done() and isinstance(each.exception(), ConnectionError):
                    tries[index] = asyncio.create_task(_examine(settings, settings.hosts[index]))
        if pending := [each for each in tries if not each.done()]:
            await asyncio.wait(pending, timeout=WAIT_FOR_OTHERS_S)
        if not (candidates := _answered(tries)):
            raise _refusal(settings.hosts, tries)
        chosen = _best(candidates, settings.target)
        return chosen.host, chosen.connection
    finally:
        for candidate in _answered(tries):
            if candidate is not chosen:
                candidate.connection.drop()
        for each in tries:
            each.cancel()


async def _one_ends(tries: list[asyncio.Task[_Candidate]], within_s: float) -> bool:
    pending = [each for each in tries if not each.done()]
    ended, _ = await asyncio.wait(pending, timeout=within_s, return_when=asyncio.FIRST_COMPLETED)
    return bool(ended)


async def _examine(settings: Settings, host: Host) -> _Candidate:
    connection = await _connect_to(settings, host)
    try:
        timeline = 0
        if not (is_standby := bool(await connection.count(f"SELECT WHERE {_IS_STANDBY}"))):
            with contextlib.suppress(asyncpg.PostgresError):  # some hosted servers hide their WAL
                [(digits,)] = await (await connection.prepare(_TIMELINE)).fetch()
                timeline = int(digits, 16)
        return _Candidate(host, connection, is_standby, timeline)
    except BaseException:
        connection.drop()
        raise


def _answered(tries: list[asyncio.Task[_Candidate]]) -> list[_Candidate]:
    return [each.result() for each in tries if each.done() and not each.exception()]


def _best(candidates: list[_Candidate], target: str) -> _Candidate:
    """The first, passing over a primary that was replaced and does not know it."""
    newest = max(each.timeline for each in candidates)
    current = [each for each in candidates if each.is_standby or each.timeline == newest]
    standbys = [each for each in current if each.is_standby and target == "prefer-standby"]
    return (standbys or current)[0]


def _refusal(hosts: list[Host], tries: list[asyncio.Task[_Candidate]]) -> BaseException:
    reasons = []
    for host, each in zip(hosts, tries, strict=True):
        error = (each.done() and each.exception()) or TimeoutError()
        if not isinstance(error, FAILURES):
            return error
        reasons.append(f"{reason_for(error)} ({host})")
    return ConnectionError(", ".join(reasons))
