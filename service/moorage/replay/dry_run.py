"""What would happen to pods that do not exist. Nothing is written."""

from collections.abc import Iterable, Iterator

import msgspec

from moorage.core.asks import asks_of
from moorage.core.cycle import Fold, OpenCycle
from moorage.core.device_views import PodDevices, pod_devices
from moorage.core.engine import Engine
from moorage.core.snapshot import fork
from moorage.core.views import PodView, pod_view
from moorage.core.waits import Waits
from moorage.replay.node_verdicts import NodeVerdicts, verdicts_on
from moorage.replay.standing import FullStanding, full_standing
from moorage.simulation.orchestrator import deletion_of
from moorage.simulation.provisioner import Provisioner
from moorage.wire import objects as wire
from moorage.wire.decisions import Decision, Rejected
from moorage.wire.events import UPSERTS, Event, Input


class Forecast(msgspec.Struct, rename="camel"):
    pod: PodView
    decision: Decision | None  # None if it would not be scheduled at all
    # None for a replica that fares as an earlier one does.
    verdicts: NodeVerdicts | None = msgspec.field(name="judgement")
    standing: FullStanding | None = None  # at its turn, beside the verdicts
    devices: PodDevices | None = None  # likewise
    asks: list[str] = []  # likewise


def dry_run(engine: Engine, inputs: Iterable[Input]) -> Iterator[Forecast | Rejected]:
    """Apply all of the input and schedule once, so each pod meets those placed before it.

    A pod takes the place of one of the same name. Victims stay, so a preemptor gets no further.
    """
    specs: dict[str, bytes] = {}
    before = fork(engine)
    opened, volumes = OpenCycle(engine, engine.time), Provisioner()
    volumes.resume(engine)
    for parsed, source in inputs:
        written = parsed.object if isinstance(parsed, Event) and parsed.type in UPSERTS else None
        if isinstance(written, wire.Pod):
            written.metadata.uid = ""  # with its uid, a copy of a real pod would be a late record
            if written.key not in specs:
                opened.take(deletion_of(written.key), source)
            specs[written.key] = msgspec.json.encode((written.metadata.namespace, written.spec))
        opened.take(parsed, source)
    volumes.see(opened.events)
    for answer in volumes.react(engine, []):
        opened.take(*answer)
    cycle = opened.close(2**62)

    # The verdicts come from a second pass, which stops before each decision.
    engine, shown = before, set[object]()

    def forecast(key: str, decision: Decision | None) -> Iterator[Forecast]:
        outcome = (specs.pop(key), type(decision))
        if pod := pod_view(engine, key):
            if not (decision or pod.node or pod.state == "finished"):
                pod.reason = Waits(engine).of(key).message
            is_new = outcome not in shown and pod.state != "finished"
            if is_new:
                verdicts, standing = verdicts_on(engine, pod, decision), full_standing(engine, key)
                devices, asks = pod_devices(engine, key), asks_of(engine, key)
                yield Forecast(pod, decision, verdicts, standing, devices, asks)
            else:
                yield Forecast(pod, decision, None)
            shown.add(outcome)

    for step in Fold(engine, cycle):
        if isinstance(step, Rejected):
            yield step
        elif not isinstance(step, Event) and step.pod in specs:
            yield from forecast(step.pod, step)
    for key in list(specs):
        yield from forecast(key, None)
