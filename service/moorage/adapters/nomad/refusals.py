"""The jobs that cannot be placed through a pin, and what to tell their authors."""

from collections.abc import Collection, Iterator

from moorage.adapters.nomad.constraints import OPERANDS
from moorage.adapters.nomad.mapping import POLICY_KEY, policy_of
from moorage.adapters.nomad.pins import blocks, users_constraints
from moorage.client.shapes import Json
from moorage.wire.pods import POLICIES


def refusal(job: Json, handed_over: Collection[str]) -> str | None:
    return next(_problems(job, handed_over), None)


def may_rewrite(job: Json, handed_over: Collection[str]) -> bool:
    """Whether a refusal can be written into the job without running any group again."""
    others = [group for group in job["TaskGroups"] if group["Name"] not in handed_over]
    harmless = job["Type"] == "service" and not any(map(_needs_its_deployment, others))
    return not job.get("Dispatched") and (not others or harmless)


def _needs_its_deployment(group: Json) -> bool:
    """Each pin begins a new deployment, which takes the next copies and makes new canaries."""
    update = group.get("Update") or {}
    rolls = 0 < update.get("MaxParallel", 0) < group["Count"]
    return bool(rolls or update.get("Canary") or update.get("AutoRevert"))


def _problems(job: Json, handed_over: Collection[str]) -> Iterator[str]:
    if job["Type"] not in ("service", "batch"):
        yield f"a {job['Type']} job runs on every node; leave it to Nomad"
    if job.get("ParameterizedJob") or job.get("Dispatched"):
        yield "a dispatched job cannot be pinned; submit a batch job for each run"
    if job["Type"] == "batch" and len(job["TaskGroups"]) > 1:
        yield "pinning one group would run a finished one again; submit a batch job for each group"
    for group in job["TaskGroups"]:
        if group["Name"] in handed_over:
            yield from (f"group {group['Name']} {each}" for each in _group_problems(job, group))
        elif _needs_its_deployment(group):
            yield (
                f"group {group['Name']} is left to Nomad, and each pin would begin its rolling "
                "update, canary or auto_revert anew; hand it over too, or give it a job of its own"
            )


def _group_problems(job: Json, group: Json) -> Iterator[str]:
    update, disconnect = group.get("Update") or {}, group.get("Disconnect") or {}
    if group["Count"] > 1 and job["Type"] == "batch":
        yield (
            f"has count {group['Count']}, and pinning one copy would run a finished one again; "
            "submit a batch job for each"
        )
    if group["EphemeralDisk"].get("Sticky") or group["EphemeralDisk"].get("Migrate"):
        yield (
            "has a sticky or migrating ephemeral_disk, whose data would not follow a new pin; "
            "remove sticky and migrate, or leave the job to Nomad"
        )
    if group.get("Volumes"):
        yield "has a volume, which Moorage does not see; leave the job to Nomad"
    if update.get("Canary") or update.get("AutoRevert"):
        yield "has canary or auto_revert, which would run it under an old pin; remove them"
    if disconnect.get("LostAfter") or group.get("MaxClientDisconnect"):
        yield "may outlive its node's connection, and so run twice; remove lost_after"
    if disconnect.get("Replace") is False:
        yield "has replace = false, but would be replaced once its node is lost; remove it"
    if policy_of(job, group) not in POLICIES:
        yield f"has an unknown {POLICY_KEY}; write one of {', '.join(filter(None, POLICIES))}"
    for task in group["Tasks"]:
        resources = task["Resources"]
        if resources.get("Cores"):
            yield "reserves cores; ask for cpu in MHz"
        if any(device.get("Constraints") for device in resources.get("Devices") or ()):
            yield "has constraints on a device; name it as vendor/type/model"
    for block in blocks(job, group):
        for rule in users_constraints(block) + (block.get("Affinities") or []):
            if rule["Operand"] not in OPERANDS:
                yield f"uses the operator {rule['Operand']}, which is not known; use another"
            if rule["Operand"] == "distinct_property" and rule["RTarget"] not in ("", "1"):
                yield "has a distinct_property above 1; write 1, or use spread"
