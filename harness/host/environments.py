"""Tools that few runs need. Each is installed on first use, in a folder of its own in the cache."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.support.errors import UsageError

_CONDA_INSTALLERS = ("micromamba", "mamba", "conda")
_Command = list[str | Path]


def cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "seqct")
    return Path(os.environ.get("SEQCT_CACHE") or default).absolute()


@dataclass(frozen=True)
class Environment(ABC):
    title: str
    pins: tuple[str, ...]

    @abstractmethod
    def _steps(self) -> list[_Command]:
        """The commands that fill `folder`, which does not exist yet."""

    def _identity(self) -> tuple[str, ...]:
        return self.pins

    @property
    def folder(self) -> Path:
        digest = hashlib.sha256(repr(self._identity()).encode()).hexdigest()[:12]
        return cache() / f"{self.title.lower()}-{digest}"

    def is_installed(self) -> bool:
        return (self.folder / ".installed").exists()

    def program(self, name: str) -> Path:
        self.install()
        return self.folder / "bin" / name

    def install(self) -> None:
        if self.is_installed():
            return
        try:
            cache().mkdir(parents=True, exist_ok=True)
            with self.folder.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self.is_installed():
                    self._fill()
        except OSError as error:
            raise UsageError(f"could not install {self.title}: {error}") from None

    def _fill(self) -> None:
        steps, log = self._steps(), self.folder.with_suffix(".log")
        print(f"seqct: installing {self.title} in {self.folder}", file=sys.stderr)
        shutil.rmtree(self.folder, ignore_errors=True)
        with log.open("wb") as file:
            for step in steps:
                if subprocess.call(step, stdin=subprocess.DEVNULL, stdout=file, stderr=file):
                    raise UsageError(f"could not install {self.title}: see {log}")
        (self.folder / ".installed").touch()


class CondaEnvironment(Environment):
    def _steps(self) -> list[_Command]:
        installer = next(filter(None, map(shutil.which, _CONDA_INSTALLERS)), None)
        if not installer:
            raise UsageError(
                f"{self.title} comes from conda-forge: put micromamba, mamba or conda on PATH"
            )
        options = ("--yes", "--quiet", "--override-channels", "--channel", "conda-forge")
        return [[installer, "create", *options, "--prefix", self.folder, *self.pins]]


class PythonEnvironment(Environment):
    def _identity(self) -> tuple[str, ...]:
        return (*self.pins, sys.base_prefix, sys.implementation.cache_tag)

    def _steps(self) -> list[_Command]:
        create: _Command = [sys.executable, "-m", "venv", self.folder]
        python = self.folder / "bin/python"
        install = ("install", "--quiet", *self.pins)
        if importlib.util.find_spec("ensurepip"):
            return [create, [python, "-m", "pip", *install]]
        # Debian and Ubuntu keep the pip of a new environment in a package of its own.
        if not importlib.util.find_spec("pip"):
            raise UsageError(f"{self.title} is installed with pip: install python3-venv")
        ours: _Command = [sys.executable, "-m", "pip", "--python", python]
        return [[*create, "--without-pip"], [*ours, *install]]


YOSYS = CondaEnvironment("Yosys", ("yosys=0.69",))
