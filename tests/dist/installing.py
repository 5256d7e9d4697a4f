"""Installs a wheel into a new virtual environment, with no registry."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.coordinator.cli.stack import environment

ROOT = Path(__file__).parents[2]


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def metadata_of(wheel):
    (folder,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
    return PathDistribution(folder)


def dependencies_of(package, extras=(), **markers):
    """The names of all that installing `package` brings, read from the locked packages' metadata."""
    names = set()
    for needed in map(Requirement, package.requires or []):
        if not needed.marker or any(needed.marker.evaluate(markers | {"extra": e}) for e in ["", *extras]):
            names.add(canonicalize_name(needed.name))
            names |= dependencies_of(distribution(needed.name), needed.extras, **markers)
    return names


class Installation:
    """An environment with a wheel and the dependencies that it declares, and nothing else."""

    def __init__(self, wheel, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.bin = folder / "bin"
        self.site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        for name in dependencies_of(metadata_of(wheel)):
            self._link(distribution(name))
        # With no index, pip fails unless the linked packages meet the wheel's bounds.
        pip = [sys.executable, "-m", "pip", "--isolated", "--python", self.bin / "python"]
        output_of(*pip, "install", "--no-index", "--no-compile", wheel, cwd=folder)

    def _link(self, package):
        """Borrows a package from the environment that runs the tests, in place of downloading it."""
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (self.site_packages / name).symlink_to(package.locate_file(name))

    def python(self, *args):
        """Isolated mode keeps PYTHONPATH and the script's folder off the import path."""
        return output_of(self.bin / "python", "-I", *args, cwd=self.folder)
