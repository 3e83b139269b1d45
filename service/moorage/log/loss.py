"""Stopping when something was lost, and going on only with the operator's word."""

import logging
import zlib
from collections.abc import Iterable

from moorage.wire.errors import MoorageError

logger = logging.getLogger(__name__)


class Loss(MoorageError):
    """Going on would hide that input or history is gone."""


class AcceptedLosses:
    """A token names one loss, so an --accept left in a deployment accepts no later one."""

    def __init__(self, log_id: str, tokens: Iterable[str] = ()) -> None:
        self._log_id = log_id
        self._tokens = set(tokens)

    def require(self, kind: str, evidence: object, what: str, to: str) -> None:
        """Raise `Loss` unless it was accepted. `evidence` must be the same after a restart."""
        token = f"{kind}-{zlib.crc32(f'{self._log_id} {evidence}'.encode()):08x}"
        if token not in self._tokens:
            raise Loss(f"{what}. To {to}, start again with --accept {token}")
        logger.warning("accepted: %s", what)
