"""Gathers the libraries of libraries.toml: `libraries.py FOLDER CONDA_INSTALLER`.

FOLDER/libraries.json says which version of each is there, or why none is. A second run looks only
for those that are missing.
"""

import fnmatch
import getpass
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

RECORD = "libraries.json"
_FOLDERS = {
    "include": ["include"],
    "lib": ["lib/x86_64-linux-gnu", "lib64", "lib"],
    "bin": ["bin"],
}
_SYSTEM_PREFIXES = ("/usr/local", "/usr")
_LOADER_FAILED = 127


class Unavailable(Exception):
    """One source cannot supply a library."""


@dataclass(frozen=True)
class Library:
    title: str
    series: str = ""  # The major version, where others will not do.
    needed_for: str = ""
    conda: Sequence[str] = ()
    apt: Sequence[str] = ()
    crate: str = ""
    sources: Sequence[str] = ()
    flags: Sequence[str] = ()
    include: Sequence[str] = ()
    lib: Sequence[str] = ()
    bin: Sequence[str] = ()

    def files(self, prefix: Path) -> dict[Path, Path]:
        """What to take from an installation, by its name in our folder."""
        files = {}
        for kind, folders in _FOLDERS.items():
            if not (patterns := getattr(self, kind)):
                continue
            holders = (prefix / each for each in folders if any((prefix / each).glob(patterns[0])))
            if not (folder := next(holders, None)):
                raise Unavailable(f"{prefix} has no {patterns[0]}")
            for path in (path for pattern in patterns for path in folder.glob(pattern)):
                files[kind / path.relative_to(folder)] = path
        for program in self.bin:
            done = subprocess.run([files[Path("bin", program)], "-h"], capture_output=True)
            if done.returncode == _LOADER_FAILED or done.returncode < 0:
                raise Unavailable(f"{program} does not run: {os.fsdecode(done.stderr).strip()}")
        return files


@dataclass(frozen=True)
class Copy:
    files: dict[Path, Path]
    version: str
    origin: str


def _run(*command: str | Path, folder: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Unavailable(f"{command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Unavailable(f"{command[0]}: {done.stderr.strip()}")
    return done.stdout


class Conda:
    def __init__(self, installer: str, scratch: Path, wanted: Sequence[Library]) -> None:
        self._installer, self._scratch = installer, scratch
        self._pins = [pin for library in wanted for pin in library.conda]

    def _create(self, pins: Sequence[str]) -> Path:
        prefix = Path(tempfile.mkdtemp(dir=self._scratch), "prefix")
        options = ("--yes", "--quiet", "--override-channels", "--channel", "conda-forge")
        _run(self._installer, "create", *options, "--prefix", prefix, *pins)
        return prefix

    @cached_property
    def _together(self) -> Path | None:
        """Each run reads the channel's whole index, so one for all is tried first."""
        with suppress(Unavailable):
            return self._create(self._pins)
        return None

    def find(self, library: Library) -> Copy:
        prefix = self._together or self._create(library.conda)
        return Copy(library.files(prefix), library.conda[0].partition("=")[2], "conda-forge")


class Apt:
    """Unpacks the distribution's packages, with an index of our own."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        settings = {
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::Status": os.devnull,
            "Dir::Cache": scratch,
            "Debug::NoLocking": 1,
            "APT::Sandbox::User": getpass.getuser(),
        }
        self._options = ["-qq", *(f"-o{key}={value}" for key, value in settings.items())]

    @cached_property
    def _names(self) -> list[str]:
        (self._scratch / "lists/partial").mkdir(parents=True, exist_ok=True)
        # One broken source fails the update, although the others have been read.
        try:
            _run("apt-get", *self._options, "update")
        except Unavailable as error:
            print(error)
        return _run("apt-cache", *self._options, "pkgnames").split()

    def find(self, library: Library) -> Copy:
        if library.apt[0] not in self._names:
            raise Unavailable(f"apt offers no {library.apt[0]}")
        names = [name for pattern in library.apt for name in fnmatch.filter(self._names, pattern)]
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        _run("apt-get", *self._options, "download", *names, folder=folder)
        for package in list(folder.glob("*.deb")):
            _run("dpkg-deb", "--extract", package, folder)
        version = _run("dpkg-deb", "--field", *folder.glob(f"{names[0]}_*.deb"), "Version")
        return Copy(library.files(folder / "usr"), version.strip(), "apt")


def _compiled_crate(scratch: Path, library: Library) -> Copy:
    """Its C sources as a static library, with the headers that lie beside the first of them."""
    project = Path(tempfile.mkdtemp(dir=scratch))
    name, _, version = library.crate.partition("@")
    manifest = '[workspace]\n[package]\nname = "user"\nedition = "2021"\nversion = "0.0.0"\n'
    manifest += f'[lib]\npath = "lib.rs"\n[dependencies]\n{name} = "={version}"\n'
    (project / "Cargo.toml").write_text(manifest)
    _run("cargo", "vendor", "--quiet", "--respect-source-config", folder=project)
    sources = [path for each in library.sources for path in (project / "vendor" / name).glob(each)]
    folders = list(dict.fromkeys(each.parent for each in sources))
    options = [*library.flags, f"-ffile-prefix-map={project}/vendor=.", "-Wa,--noexecstack"]
    _run("gcc", "-c", *options, *(f"-I{each}" for each in folders), *sources, folder=project)
    archive = project / library.lib[0]
    _run("ar", "rcs", archive, *sorted(project.glob("*.o")))
    files = {Path("lib", archive.name): archive, Path("include", library.include[0]): folders[0]}
    return Copy(files, f"{name} {version}", "crates.io")


def _version_of(path: Path) -> str:
    """Of the package that owns an installed file. A file that has none is known by its digest."""
    with suppress(Unavailable):
        owner = _run("dpkg-query", "--search", path).partition(": ")[0]
        return _run("dpkg-query", "--show", "--showformat=${Version}", owner)
    with suppress(Unavailable):
        return _run("rpm", "--query", "--queryformat=%{VERSION}-%{RELEASE}", "--file", path)
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


def _installed(prefix: Path, library: Library) -> Copy:
    files = library.files(prefix)
    code = next(path for name, path in files.items() if name.parts[0] == "lib")
    return Copy(files, _version_of(code.resolve()), str(prefix))


def _copies(library: Library, conda: Conda, apt: Apt, scratch: Path) -> Iterator[Copy]:
    """Best first. Why a source has none goes to the log."""
    own = filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
    installed = [partial(_installed, Path(each)) for each in (*own, *_SYSTEM_PREFIXES)]
    sources: list[Callable[[Library], Copy]] = [apt.find, *installed]
    if library.conda or library.crate:
        sources = [conda.find if library.conda else partial(_compiled_crate, scratch)]
    for find in sources:
        try:
            yield find(library)
        except Unavailable as error:
            print(f"{library.title}: {error}")


def _take(library: Library, copy: Copy | None, folder: Path) -> dict[str, str]:
    entry = {"title": library.title, "needed_for": library.needed_for}
    if not copy:
        if library.conda:
            return entry | {"remedy": f"make conda-forge's {library.conda[0]} reachable"}
        if library.crate:
            return entry | {"remedy": f"install cargo, which fetches {library.crate}"}
        full = f"{library.title} {library.series}".strip()
        return entry | {"remedy": f"install {library.apt[0]}, or your system's package of {full}"}
    for name, path in copy.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, folder / name, dirs_exist_ok=True)
        else:
            shutil.copy(path, folder / name)
    return entry | {"version": copy.version, "origin": copy.origin}


def gather(libraries: dict[str, Library], folder: Path, installer: str) -> list[str]:
    """Returns what to do about each library that is required and missing."""
    for kind in _FOLDERS:
        (folder / kind).mkdir(parents=True, exist_ok=True)
    path = folder / RECORD
    record = json.loads(path.read_text()) if path.exists() else {}
    wanted = {key: each for key, each in libraries.items() if "version" not in record.get(key, {})}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        conda, apt = Conda(installer, Path(scratch), list(wanted.values())), Apt(Path(scratch))
        for name, library in wanted.items():
            copy = next(_copies(library, conda, apt, Path(scratch)), None)
            record[name] = _take(library, copy, folder)
        Path(scratch, RECORD).write_text(json.dumps(record, indent=1))
        Path(scratch, RECORD).replace(path)
    return [
        f"{entry['title']} is needed: {entry['remedy']}"
        for entry in record.values()
        if "remedy" in entry and not entry["needed_for"]
    ]


def listed() -> dict[str, Library]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return {name: Library(**table) for name, table in tables.items()}


if __name__ == "__main__":
    if lacking := gather(listed(), Path(sys.argv[1]).absolute(), sys.argv[2]):
        print("; ".join(lacking))
        sys.exit(1)
