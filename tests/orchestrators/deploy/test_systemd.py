"""The unit under `systemd-analyze`. No systemd runs it."""

import re
import shlex
import sys
from pathlib import Path

from tests.orchestrators.deploy.shipped import DEPLOY, tool
from tests.orchestrators.programs import Program
from tests.orchestrators.waiting import until

UNIT = DEPLOY / "systemd" / "moorage@.service"


def verify(folder, text, **options):
    """`verify` wants the program to exist, and only warns of a bad setting unless told to fail."""
    installed = text.replace("/opt/moorage/bin", str(Path(sys.executable).parent))
    (folder / UNIT.name).write_text(installed)
    instance = folder / "moorage@gpu-pool.service"
    return tool("systemd-analyze", "verify", "--recursive-errors=no", instance, **options)


def test_the_unit_is_valid(tmp_path):
    assert verify(tmp_path, UNIT.read_text()) == ""


def test_a_mistake_would_be_found(tmp_path):
    for right, wrong in (("ProtectHome", "ProtectHouse"), ("=on-failure", "=on-fail")):
        assert wrong.strip("=") in verify(
            tmp_path, UNIT.read_text().replace(right, wrong), fails=True
        )


def test_its_exposure_is_at_most_2_of_10():
    tool("systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT)


def test_its_command_leads_and_stops_cleanly_with_no_password_files(
    kafka, postgres, pool, tmp_path
):
    def settings(name):
        text = UNIT.read_text().replace("%i", pool)
        text = re.sub("%[dS]", str(tmp_path), text)
        return re.findall(rf"^{name}=(.*)", text, re.MULTILINE)

    for name, _, fallback in (each.partition(":") for each in settings("SetCredential")):
        (tmp_path / name).write_text(fallback.encode().decode("unicode_escape"))
    serve = Program(tmp_path, *shlex.split(*settings("ExecStart"))[1:])
    serve.environment = dict(each.split("=") for each in settings("Environment"))
    assert serve.environment["HOME"] == str(tmp_path.joinpath(*settings("StateDirectory")))
    serve.environment |= {"MOORAGE_KAFKA": kafka, "MOORAGE_DB": postgres}
    serve.environment["MOORAGE_HTTP"] = "127.0.0.1:0"
    serve.start()
    try:
        until(lambda: f'"pool": "{pool}", "message": "leading"' in serve.log, lambda: serve.log)
        serve.process.terminate()
        assert serve.process.wait(int(*settings("TimeoutStopSec"))) == 0
    finally:
        serve.kill()
