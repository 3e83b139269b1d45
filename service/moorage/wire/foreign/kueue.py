"""Kueue's ClusterQueue, Cohort, LocalQueue and Topology."""

from collections.abc import Iterator
from typing import Annotated

from moorage.wire.fields import (
    FEW,
    Amounts,
    Name,
    Wire,
    check_amounts,
    check_choice,
    field_error,
    quoted,
)
from moorage.wire.foreign.base import ForeignSpec
from moorage.wire.quantity import Quantity, format_amount, in_units, thousandths
from moorage.wire.sharing import LocalQueueSpec, QueueSpec, TopologyLevel, TopologySpec


class _Quota(Wire):
    name: Name
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None

    def __post_init__(self) -> None:
        borrowing = self.borrowing_limit or 0
        check_amounts("", {"nominalQuota": self.nominal_quota, "borrowingLimit": borrowing})

    def with_borrowing(self) -> Quantity:
        total = thousandths(self.nominal_quota) + thousandths(self.borrowing_limit or 0)
        return format_amount(self.name, in_units(self.name, total))


class _Flavor(Wire):
    name: Name = ""
    resources: Annotated[tuple[_Quota, ...], FEW] = ()


class _ResourceGroup(Wire):
    flavors: Annotated[tuple[_Flavor, ...], FEW] = ()


class _WithQuotas(ForeignSpec):
    resource_groups: Annotated[tuple[_ResourceGroup, ...], FEW] = ()

    def quotas(self) -> dict[str, _Quota]:
        """By path."""
        quotas: dict[str, _Quota] = {}
        flavors: dict[str, str] = {}  # by resource
        for path, flavor in self._flavors():
            for index, quota in enumerate(flavor.resources):
                if quota.name in flavors:
                    other = quoted(flavors[quota.name])
                    problem = f"{quoted(quota.name)} has the flavor {other} already"
                    remedy = "keep one with the sum of the quotas, or give each its own queue"
                    raise field_error(path, f"{problem}, and a queue has one quota of it; {remedy}")
                flavors[quota.name] = flavor.name
                quotas[f"{path}.resources[{index}]"] = quota
        return quotas

    def _flavors(self) -> Iterator[tuple[str, _Flavor]]:
        for number, group in enumerate(self.resource_groups):
            for index, flavor in enumerate(group.flavors):
                yield f"spec.resourceGroups[{number}].flavors[{index}]", flavor


class ClusterQueue(_WithQuotas):
    cohort_name: Name = ""
    cohort: Name = ""  # its name before v1beta2
    stop_policy: str = "None"

    def translate(self, name: str) -> QueueSpec:
        cohort, quotas = self.cohort_name or self.cohort, self.quotas().values()
        if cohort and cohort == name:
            path = "spec.cohortName" if self.cohort_name else "spec.cohort"
            problem = f"{quoted(cohort)} is the queue's own name, and a cohort is a queue here too"
            raise field_error(path, f"{problem}; rename one of them")
        guarantee: Amounts = {each.name: each.nominal_quota for each in quotas}
        capped = [each for each in quotas if each.borrowing_limit is not None]
        limit = {each.name: each.with_borrowing() for each in capped} if cohort else guarantee
        if _is_stopped(self.stop_policy):
            limit = limit | {"pods": 0}
        return QueueSpec(parent=cohort, guarantee=guarantee, limit=limit, in_cohort=bool(cohort))


class Cohort(_WithQuotas):
    parent_name: Name = ""
    parent: Name = ""  # its name in v1alpha1

    def translate(self, name: str) -> QueueSpec:
        parent, quotas = self.parent_name or self.parent, self.quotas()
        for path, quota in quotas.items():
            if quota.borrowing_limit is not None:
                problem = "a queue's limit cannot follow its children's quotas"
                remedy = "put it on the ClusterQueues, or write a Queue of moorage/v1 with a limit"
                raise field_error(f"{path}.borrowingLimit", f"{problem}; {remedy}")
        guarantee: Amounts = {each.name: each.nominal_quota for each in quotas.values()}
        return QueueSpec(parent=parent, guarantee=guarantee, cohort=True, in_cohort=bool(parent))


class LocalQueue(ForeignSpec):
    cluster_queue: Name = ""
    stop_policy: str = "None"

    def translate(self, name: str) -> LocalQueueSpec:
        return LocalQueueSpec("" if _is_stopped(self.stop_policy) else self.cluster_queue)


class Topology(ForeignSpec):
    """KAI's has the same form."""

    levels: Annotated[tuple[TopologyLevel, ...], FEW] = ()

    def __post_init__(self) -> None:
        TopologySpec(self.levels)  # here its errors get their path

    def translate(self, name: str) -> TopologySpec:
        return TopologySpec(self.levels)


def _is_stopped(policy: str) -> bool:
    check_choice("spec.stopPolicy", policy, ("None", "Hold", "HoldAndDrain"))
    return policy != "None"
