"""Compiles the kernel into a wheel, or beside its source for an editable install.

Where that fails, the install goes on without it.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import sys_tags

SOURCE, BUILT = "service/moorage/core/_kernel.c", "_kernel.abi3.so"
# None of these changes a result. The last two only let floor and sqrt run on vectors.
FLAGS = [
    "-O3",
    "-funroll-loops",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fno-math-errno",
]


def compile_kernel(source: Path, target: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    headers = f"-I{sysconfig.get_path('include')}"
    command = [
        *compiler,
        *FLAGS,
        "-shared",
        "-fPIC",
        *linking,
        headers,
        source,
        "-lm",
        "-o",
        target,
    ]
    subprocess.run(command, check=True)


class KernelHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = TemporaryDirectory()
        source = Path(self.root, SOURCE)
        target = Path(source.parent if version == "editable" else self._folder.name, BUILT)
        target.unlink(missing_ok=True)
        try:
            compile_kernel(source, target)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"The kernel was not compiled, so NumPy will run: {error}")
            return
        if version != "editable":
            # Nothing has checked the library against the rules of manylinux or musllinux.
            platforms = (tag.platform for tag in sys_tags())
            platform = next(each for each in platforms if not each.startswith(("many", "musl")))
            build_data["force_include"][str(target)] = f"moorage/core/{BUILT}"
            build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
