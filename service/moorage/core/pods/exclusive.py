"""Host ports and disks, which two pods on one node may be unable to share."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from moorage.wire.pods import PodSpec
from moorage.wire.volumes import Volume

_ANY_ADDRESS = ("", "0.0.0.0")


class Exclusive(NamedTuple):
    """Something that two pods on one node cannot both have, such as a port or a disk."""

    uses: tuple[Hashable, ...]
    conflicts_with: tuple[Hashable, ...]


def ports_of(spec: PodSpec) -> Iterator[Exclusive]:
    sidecars = [each for each in spec.init_containers if each.is_sidecar]
    for container in (*sidecars, *spec.containers):
        for port in container.ports:
            if number := port.host_port or (spec.host_network and port.container_port):
                somewhere = ("port", port.protocol or "TCP", number)
                everywhere = (*somewhere, "")
                if port.host_ip in _ANY_ADDRESS:
                    yield Exclusive((somewhere, everywhere), (somewhere,))
                else:
                    here = (*somewhere, port.host_ip)
                    yield Exclusive((somewhere, here), (everywhere, here))


def disks_of(volume: Volume) -> Iterator[Exclusive]:
    """Readers may share a disk, except on EBS."""
    uses: list[tuple[tuple[str, ...], bool]] = []
    if gce := volume.gce_persistent_disk:
        uses.append((("gce", gce.pd_name), gce.read_only))
    if ebs := volume.aws_elastic_block_store:
        uses.append((("ebs", ebs.volume_id), False))
    if iscsi := volume.iscsi:
        uses.append((("iscsi", iscsi.iqn), iscsi.read_only))
    if rbd := volume.rbd:
        uses += [(("rbd", monitor, rbd.pool, rbd.image), rbd.read_only) for monitor in rbd.monitors]
    for disk, read_only in uses:
        written = ("written", disk)
        yield Exclusive((disk,), (written,)) if read_only else Exclusive((disk, written), (disk,))
