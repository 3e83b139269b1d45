"""Why a pod ended, in Kubernetes' own words."""

from moorage.client.shapes import Json
from moorage.wire.pods import FINAL_PHASES


def why_it_ended(pod: Json) -> str:
    """Only reasons and exit codes: a message may quote what a container wrote."""
    status = pod["status"]
    reasons = [status.get("reason")]
    reasons += [
        each.get("reason")
        for each in status.get("conditions") or ()
        if (each["type"], each["status"]) == ("DisruptionTarget", "True")
    ]
    if status.get("phase") == "Failed":
        for each in (
            *status.get("initContainerStatuses", ()),
            *status.get("containerStatuses", ()),
        ):
            if (end := each.get("state", {}).get("terminated")) and end["exitCode"]:
                reasons.append(f"{end.get('reason') or 'Error'} with exit code {end['exitCode']}")
    phase = [status["phase"]] if status.get("phase") in FINAL_PHASES else []
    return ", ".join(dict.fromkeys([*phase, *filter(None, reasons)]))
