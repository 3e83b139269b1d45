"""How pods and nodes are named and told apart."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def pod_key(name: str) -> str:
    """The "namespace/name" of a pod that may have been named without its namespace."""
    return name if "/" in name else f"default/{name}"


def same_uid(a: str, b: str) -> bool:
    """A missing uid matches any, since orchestrators need not send one."""
    return a == b or not a or not b
