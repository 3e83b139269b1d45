"""What deploy/ holds, and running the tools that check it."""

import json
import subprocess

import yaml

from tests.cli.commands import ROOT

DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus-rules.yaml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
}
DASHBOARD = json.loads((DEPLOY / "grafana-dashboard.json").read_text())


def tool(*command, fails=False, **options):
    """Its standard output or, if it should fail, all that it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr if fails else done.stdout
