"""What the side panel tells of one pod, node or queue."""

from typing import Any

import msgspec

from moorage.core.views import pod_views, queue_views
from moorage.core.waits import Waits
from moorage.replay.device_remarks import device_remarks
from moorage.replay.explain import explain
from moorage.replay.history import History, Moment
from moorage.replay.node_story import explain_node
from moorage.replay.remarks import remarks_on
from moorage.wire.errors import MoorageError, UnknownPod


async def pod_panel(history: History, moment: Moment, key: str, uid: str | None) -> Any:
    try:
        report = await explain(history, key, moment, uid, to_the_end=True)
    except UnknownPod:  # it may come later
        if moment >= history.end:
            raise
        report = await explain(history, key, history.end, uid)
    remarks = list(remarks_on(report.pod, report.standing, report.eviction))
    if (eviction := report.eviction) and eviction.standing and eviction.standing.queue:
        # The first is about the eviction. Without a uid, its link needs the moment.
        remarks[0].moment = next(each.moment for each in report.story if each.seq == eviction.seq)
    on_devices = device_remarks(key, report.devices)
    sentences = {"remarks": remarks, "deviceRemarks": list(on_devices)}
    return msgspec.to_builtins(report) | sentences


async def node_panel(history: History, moment: Moment, name: str, is_whole: bool) -> Any:
    return await explain_node(history, name, moment, 0 if is_whole else None, to_the_end=True)


async def queue_panel(history: History, moment: Moment, name: str, listed: int) -> Any:
    engine = await history.state_at(moment)
    queues = {each.queue: each for each in queue_views(engine)}
    if name not in queues:
        raise MoorageError(f"there is no queue {name} at this moment")
    pods = [pod for pod in pod_views(engine) if pod.queue == name and pod.state != "finished"]
    pods.sort(key=lambda pod: bool(pod.node))
    waits = Waits(engine)
    for pod in pods[:listed]:
        pod.reason = "" if pod.node else waits.of(pod.pod).message
    return {
        "queue": queues[name],
        "children": [each.queue for each in queues.values() if each.parent == name],
        "pods": pods[:listed],
        "podCount": len(pods),
    }
