"""What a pod's status says of its containers' resources, which matters only during a resize."""

from collections.abc import Iterator

from moorage.wire.objects import Pod
from moorage.wire.pods import Container, ContainerStatus, PodSpec


def reported_containers(pod: Pod) -> Iterator[tuple[int, Container, ContainerStatus]]:
    """Each container or sidecar whose status has `resources`, with its place among them all."""
    spec, status = pod.spec, pod.status
    if status is None or not status.has_containers:
        return
    by_name = {each.name: each for each in status.container_statuses}
    by_name |= {each.name: each for each in status.init_container_statuses}
    for index, container in enumerate((*spec.containers, *spec.init_containers)):
        found = by_name.get(container.name)
        keeps_running = index < len(spec.containers) or container.is_sidecar
        if found and found.resources and keeps_running:
            yield index, container, found


def drop_unless_resizing(pod: Pod) -> None:
    """Every running pod has these statuses. They and the containers' names would swell the log."""
    status = pod.status
    if status and status.has_containers:
        reported = list(reported_containers(pod))
        if reported and status.resize_is_infeasible:
            return
        if not all(_is_as_asked(container, found) for _, container, found in reported):
            return
        status.container_statuses = status.init_container_statuses = ()
    drop_container_names(pod.spec)


def drop_container_names(spec: PodSpec) -> None:
    for container in spec.containers + spec.init_containers:
        container.name = ""


def _is_as_asked(container: Container, status: ContainerStatus) -> bool:
    asked = container.resources.requests if container.resources else {}
    return all(each.items() <= asked.items() for each in status.amounts)
