"""Running `moorage` as a user does: a process of its own, with pipes."""

import contextlib
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
MOORAGE = (sys.executable, "-m", "moorage")
PATIENCE_S = 90


def as_lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def moorage(*args, stdin="", program=MOORAGE, **options):
    command = [*program, *map(str, args)]
    return subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", timeout=PATIENCE_S, **options
    )


def decisions(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def outline(decisions):
    return [(each["type"], each.get("pod"), each.get("node")) for each in decisions]


class Running:
    def __init__(self, process):
        self.process = process
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put("")

    def write(self, text):
        self.process.stdin.write(text)
        self.process.stdin.flush()

    def next_line(self):
        line = self._lines.get(timeout=PATIENCE_S)
        assert line, self.process.stderr.read()
        return line

    def next_decision(self):
        return json.loads(self.next_line())

    def end_with(self, signal):
        """The exit status, and all that was written to standard error."""
        self.process.send_signal(signal)
        return self.process.wait(PATIENCE_S), self.process.stderr.read()


@contextlib.contextmanager
def running(*args, program=MOORAGE, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*program, *map(str, args)]
    with subprocess.Popen(command, encoding="utf-8", **pipes, **options) as process:
        try:
            yield Running(process)
        finally:
            process.kill()
