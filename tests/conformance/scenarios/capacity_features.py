"""Random storage capacity, for claims that wait for their first consumer."""

from __future__ import annotations

from . import objects as k8s
from .capacity_cases import at, driver, room
from .objects import DRIVER, Obj
from .storage_cases import late_class, pending
from .story import ZONES, Change, Feature

CLASSES = ("fast", "slow")
SIZES = ("1Gi", "2Gi", "5G", "5Gi", "10Gi")
AMOUNTS = (None, "0", "2Gi", "5G", "5120Mi", "8Gi", "10Gi", "1Ti")


class Capacity(Feature):
    def prepare(self) -> None:
        story = self.story
        zones = story.some(ZONES, 1, 2) if story.chance(0.4) else []
        story.add(
            driver(tracked=True), late_class("fast", DRIVER), late_class("slow", DRIVER, *zones)
        )
        for _ in range(self.rng.randint(1, 3)):
            self._publish(self._shared_topology())

    def dress_node(self, node: Obj) -> None:
        for _ in range(self.rng.randint(0, 2)):
            self._publish(at(node["metadata"]["name"]))

    def dress_pod(self, pod: Obj, *, bound: bool) -> None:
        if not bound:
            names = [self._new_claim() for _ in range(1 + self.story.chance(0.3))]
            pod["spec"]["volumes"] = k8s.claims(*names)

    def renew(self, pod: Obj) -> None:
        claims = {c["metadata"]["name"]: c for c in self.stage.live("PersistentVolumeClaim")}
        for source in (each["persistentVolumeClaim"] for each in pod["spec"].get("volumes", ())):
            spec = claims[source["claimName"]]["spec"]
            if "volumeName" in spec and self.story.chance(0.85):
                size = spec["resources"]["requests"]["storage"]
                source["claimName"] = self._new_claim(size, spec["storageClassName"])

    def changes(self) -> list[Change]:
        return [
            *(self._report, self._report, self._report, self._withdraw, self._toggle),
            lambda: self._publish(self._shared_topology()),
            lambda: self.story.relabel_node((k8s.ZONE, "disk")),
        ]

    def _new_claim(self, size: str = "", of: str = "") -> str:
        name, choice = f"data{next(self.story.numbers)}", self.rng.choice
        self.story.add(pending(name, of or choice(CLASSES), size or choice(SIZES)))
        return name

    def _shared_topology(self) -> Obj | None:
        zonal = k8s.selecting(**{k8s.ZONE: self.rng.choice(ZONES)})
        by_disk = k8s.matching(k8s.expression("disk", self.rng.choice(("In", "NotIn")), "ssd"))
        return self.rng.choice((zonal, zonal, zonal, by_disk, by_disk, {}, None))

    def _amounts(self) -> tuple[str | None, str | None]:
        largest = self.rng.choice(AMOUNTS) if self.story.chance(0.4) else None
        return self.rng.choice(AMOUNTS), largest

    def _publish(self, where: Obj | None) -> None:
        name = f"room{next(self.story.numbers)}"
        self.story.add(room(name, where, *self._amounts(), of=self.rng.choice(CLASSES)))

    def _report(self) -> None:
        for each in self.story.some(self.stage.live("CSIStorageCapacity"), 1, 3):
            free, largest = self._amounts()
            self.stage.patch(each, {"capacity": free, "maximumVolumeSize": largest})

    def _withdraw(self) -> None:
        for each in self.story.some(self.stage.live("CSIStorageCapacity"), 1, 1):
            self.stage.delete(each)

    def _toggle(self) -> None:
        (ours,) = self.stage.live("CSIDriver")
        tracked = ours["spec"]["storageCapacity"]
        if not tracked or self.story.chance(0.3):
            self.stage.patch(ours, {"spec": {"storageCapacity": not tracked}})
