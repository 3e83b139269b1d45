"""The service's own messages: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _JsonFormatter(logging.Formatter):
    def __init__(self, pool: str) -> None:
        super().__init__()
        self._pool = pool

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pool": self._pool,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields, default=str)


def log_as_json(pool: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(pool))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("moorage").setLevel(logging.INFO)
    # These repeat, many times a second, failures that we report once.
    for noisy in ("aiokafka", "sqlalchemy.pool"):
        logging.getLogger(noisy).propagate = False
        logging.getLogger(noisy).addHandler(logging.NullHandler())
