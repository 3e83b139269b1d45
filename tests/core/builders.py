"""What test_cache.py and test_limits.py import."""

from tests.builders import avoiding, deleted, group, member, node, pinned_to, pod
from tests.core.schedulers import play

__all__ = ["avoiding", "deleted", "group", "member", "node", "pinned_to", "play", "pod"]
