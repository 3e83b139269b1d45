"""The specs of queues and topologies, and what a gang asks of them."""

from typing import Annotated

from msgspec import Meta, field

from moorage.wire.durations import check_duration
from moorage.wire.fields import Amounts, Int32, Name, Text, Wire, check_amounts, field_error, quoted

QUEUE_LABEL = "moorage/queue"
MAX_LEVELS = 16


class QueueSpec(Wire):
    parent: Name = ""
    weight: Int32 = 1
    guarantee: Amounts = field(default_factory=dict)
    limit: Amounts = field(default_factory=dict)
    min_runtime: Name | None = None
    # A cohort takes no pods. Its guarantee adds to its children's, and at the top the sum is its
    # limit. A queue that is in a cohort needs no object for its parent.
    cohort: bool = False
    in_cohort: bool = False

    def __post_init__(self) -> None:
        if self.weight < 1:
            raise field_error("weight", f"{self.weight} is not above 0; write 1 or more")
        check_amounts("guarantee", self.guarantee)
        check_amounts("limit", self.limit)
        check_duration("minRuntime", self.min_runtime, may_be_zero=True)


class LocalQueueSpec(Wire):
    cluster_queue: Name = ""


class TopologyLevel(Wire):
    node_label: Annotated[str, Meta(min_length=1, max_length=4096)]


class TopologySpec(Wire):
    levels: Annotated[tuple[TopologyLevel, ...], Meta(max_length=MAX_LEVELS)] = ()  # widest first

    def __post_init__(self) -> None:
        labels = [each.node_label for each in self.levels]
        for index, label in enumerate(labels):
            if label in labels[:index]:
                problem = f"{quoted(label)} is a wider level already; list each label once"
                raise field_error(f"levels[{index}].nodeLabel", problem)


class GangTopology(Wire):
    """Each is the key of a node label."""

    required: Text = ""
    preferred: Text = ""


class Chosen(Wire):
    """The empty mapping by which Kubernetes picks one of several modes."""


class DisruptionMode(Wire):
    all: Chosen | None = None
    single: Chosen | None = None

    def __post_init__(self) -> None:
        if self.all and self.single:
            raise field_error("single", "all is set too; keep one of them")
