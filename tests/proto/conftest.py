import subprocess
import sysconfig
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, message_factory

PROTO = Path(__file__).parents[2] / "proto"
BUF = Path(sysconfig.get_path("scripts"), "buf")


def buf(*arguments):
    done = subprocess.run([BUF, *arguments], cwd=PROTO, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout


@pytest.fixture(scope="session")
def messages():
    """The class of each message in proto/, by its short name."""
    files = descriptor_pb2.FileDescriptorSet.FromString(buf("build", "--output", "-")).file
    return {
        name.removeprefix("moorage.v1."): message
        for name, message in message_factory.GetMessages(files).items()
        if name.startswith("moorage.v1.")
    }
