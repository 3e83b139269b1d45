"""Tokens, certificates and regions."""

import shutil

import pytest

from tests.orchestrators.nomad.jobs import group, job
from tests.orchestrators.nomad_cluster import ADDRESS, TwoRegions
from tests.orchestrators.programs import Moorage


def complaint(moorage, **environment):
    """What an adapter says as it gives up."""
    seen = len(moorage.adapter.log)
    moorage.adapter.environment = environment
    moorage.adapter.start()
    assert moorage.adapter.process.wait(90) == 2
    return moorage.adapter.log[seen:]


def test_a_token_that_may_not_read_jobs_is_turned_away(nomad, kafka, postgres, pool, tmp_path):
    if not nomad.adapter_token:
        pytest.skip("ACLs are off")
    with Moorage(tmp_path, kafka, postgres, pool, "nomad", "--address", ADDRESS) as moorage:
        for token in ("", nomad.token_for("nodes", 'node { policy = "read" }')):
            assert "check NOMAD_TOKEN and its policy" in complaint(moorage, NOMAD_TOKEN=token)


def test_the_token_may_be_in_a_file(nomad, kafka, postgres, pool, tmp_path):
    file = tmp_path / "token"
    with Moorage(tmp_path, kafka, postgres, pool, "nomad", "--address", ADDRESS) as moorage:
        assert "NOMAD_TOKEN_FILE: cannot read" in complaint(moorage, NOMAD_TOKEN_FILE=str(file))
        file.write_text(f"{nomad.adapter_token}\n")
        moorage.start_adapter()


def test_tls_and_the_region_are_set_as_for_nomads_own_command(kafka, postgres, pool, tmp_path):
    with (
        TwoRegions() as nomad,
        Moorage(tmp_path, kafka, postgres, pool, "nomad", "--address", nomad.address) as moorage,
    ):
        authorities = nomad.folder / "authorities"
        (authorities / "ours").mkdir(parents=True)
        shutil.copy(nomad.folder / "nomad-agent-ca.pem", authorities / "ours" / "any-name.crt")
        settings = {
            "NOMAD_CAPATH": str(authorities),
            "NOMAD_CLIENT_CERT": str(nomad.folder / "west-cli-nomad.pem"),
            "NOMAD_CLIENT_KEY": str(nomad.folder / "west-cli-nomad-key.pem"),
            "NOMAD_TLS_SERVER_NAME": "server.west.nomad",
            "NOMAD_REGION": "east",
        }
        hcl = job("far", group(extra="ephemeral_disk { migrate = true }"))
        nomad.command("job", "run", "-detach", "-", hcl=hcl, **settings)

        moorage.adapter.environment = settings
        moorage.start_adapter()
        moorage.until(
            lambda: "moorage refuses" in nomad.command("job", "inspect", "far", **settings)
        )
        moorage.adapter.kill()

        for name, value in (("NOMAD_TLS_SERVER_NAME", ""), ("NOMAD_REGION", "north")):
            assert name in complaint(moorage, **settings | {name: value})
