"""The environment that tests run in: one for each workspace, Python and choice of jax."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from jaxlib_builder.errors import BuilderError, RefusedError
from jaxlib_builder.events import Emit, Notice, step
from jaxlib_builder.pipeline.emulation import emulation_locks, find_python_for
from jaxlib_builder.pipeline.testing import installed_first
from jaxlib_builder.pipeline.testing.requirements import Requirements
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.files import locked, write_private
from jaxlib_builder.targets.python import Python
from jaxlib_builder.verify.venv import Venv, VenvError
from jaxlib_builder.workspaces.kernels.cpu import lock_of

_RECORD = "jaxlib-builder.json"
_SECONDS_BETWEEN_CHECKS = 24 * 3600
_HOOK = "_jaxlib_builder_installed_first"
_LISTING = "Available versions: "


@dataclass(frozen=True)
class Environment:
    """An environment that is ready. `notes` say why its jax is not the one asked for."""

    venv: Venv
    python_version: str
    jax: str
    jaxlib: str
    notes: Sequence[str]
    emulated_cpu: str | None = None

    def __str__(self) -> str:
        jaxlib = f", jaxlib {self.jaxlib}" if self.jaxlib != self.jax else ""
        emulated = f" for {self.emulated_cpu} under qemu" if self.emulated_cpu else ""
        return f"Python {self.python_version}{emulated}, jax {self.jax}{jaxlib}"


@dataclass(frozen=True)
class _Record:
    """What an environment was installed from. `wheels` names the project's own distributions."""

    requirements: list[str]
    looked_at: float
    notes: list[str] = field(default_factory=list)
    wheels: list[str] = field(default_factory=list)


class KeptEnvironment:
    """A virtual environment that is kept between runs, and rebuilt when it is out of date."""

    def __init__(
        self, plan: Plan, requirements: Requirements, host: Host, emit: Emit, *, offline: bool
    ) -> None:
        self._python, self._requirements = plan.python_version, requirements
        self._host, self._emit, self._offline = host, emit, offline
        self._workspace = plan.workspace
        self._choice = "oldest" if requirements.oldest_jax else "newest"
        folder = state_dir_of(plan.workspace, host) / "environments"
        self._cpu = plan.cross_target.machine if plan.cross_target else None
        name = "-".join(filter(None, (self._python, self._choice, self._cpu)))
        self._venv, self._store = Venv(folder / name, emit), Store(host, offline)
        self._emulation_locks = emulation_locks(self._python) if self._cpu else []
        self._declared = [*requirements.asked, *requirements.implied]

    def refuse_if_missing_offline(self) -> None:
        if self._offline and not self._read_record():
            raise RefusedError(
                f"There is no test environment for Python {self._python}, the {self._choice} jax "
                "and these requirements, and --offline is set.",
                "Run `jaxlib-builder test` once with a network.",
            )

    @contextmanager
    def with_wheels(self, wheels: Sequence[Path]) -> Iterator[Environment]:
        """Installs the wheels, and keeps other runs out of the environment."""
        venv, paths = self._venv, list(map(str, wheels))
        # Marked as in use, the store's Python is not pruned from under the environment.
        pythons = [lock_of(self._python)] if self._python != self._host.python_version else []
        with (
            self._store.using([*pythons, *self._emulation_locks], self._workspace, self._emit),
            locked(Path(f"{venv.folder}.lock"), "another run of these tests", self._emit),
        ):
            record = self._read_record()
            if record and self._cpu:
                self._set_up_python()  # qemu or this tool may have moved since.
            if record and not self._offline and _is_check_due(record):
                record = self._check_for_updates(record, paths)
            if record:
                self._reinstall(record, paths)
            else:
                record = self._create(paths)
            self._save(replace(record, wheels=_names_of(paths)))
            self._prefer_installed(_names_of(paths))
            versions = self._versions()
            jax, jaxlib = versions["jax"], versions["jaxlib"]
            yield Environment(venv, self._python, jax, jaxlib, record.notes, self._cpu)

    def _set_up_python(self) -> None:
        self._venv.create(find_python_for(self._python, bool(self._cpu), self._store, self._emit))

    def _read_record(self) -> _Record | None:
        """Returns the environment's record, if it is complete and its requirements are current."""
        with suppress(OSError, TypeError, ValueError):
            record = _Record(**json.loads((self._venv.folder / _RECORD).read_bytes()))
            if record.requirements == self._declared and self._venv.python.exists():
                return record
        return None

    def _save(self, record: _Record) -> None:
        write_private(self._venv.folder / _RECORD, json.dumps(asdict(record), indent=2))

    def _create(self, wheels: Sequence[str]) -> _Record:
        """Builds the environment afresh, so that no package outlives its requirement."""
        venv = self._venv
        with step(f"Installing the {self._choice} jax for Python {self._python}", self._emit):
            (venv.folder / _RECORD).unlink(missing_ok=True)
            shutil.rmtree(venv.folder, ignore_errors=True)
            self._set_up_python()
            venv.install("--prefer-binary", *wheels, *self._pip_requirements())
            return _Record(self._declared, time.time(), self._notes())

    def _pip_requirements(self) -> list[str]:
        if not self._requirements.oldest_jax:
            return list(self._requirements.asked)
        oldest = _oldest_allowed(self._venv, self._requirements, self._python)
        return [*self._requirements.asked, f"jax=={oldest}", f"jaxlib=={oldest}"]

    def _notes(self) -> list[str]:
        installed, declared = Version(self._versions()["jax"]), self._requirements.oldest_jax
        if not declared:
            return _newer_releases(self._venv, installed, self._python)
        note = f"The project allows jaxlib {declared}, but this Python can have none that old."
        return [note] if installed > declared else []

    def _check_for_updates(self, record: _Record, wheels: Sequence[str]) -> _Record | None:
        """Asks pip what it would install today. Returns None if any version would differ."""
        if self._requirements.oldest_jax:
            return record
        report = self._venv.folder / "report.json"
        trial = ("--dry-run", "--ignore-installed", "--prefer-binary", f"--report={report}")
        with step("Looking for newer releases", self._emit):
            try:
                self._venv.install(*trial, "--retries=1", *wheels, *self._pip_requirements())
            except VenvError as error:
                text = f"Keeping the packages that are installed, since pip failed: {error.cause}"
                self._emit(Notice(text, is_warning=True))
                return record
            chosen = (each["metadata"] for each in json.loads(report.read_bytes())["install"])
            versions, own = self._versions(), _names_of(wheels)
            for each in chosen:
                name = canonicalize_name(each["name"])
                if name not in own and versions.get(name) != each["version"]:
                    return None
            return replace(record, looked_at=time.time(), notes=self._notes())

    def _reinstall(self, record: _Record, wheels: Sequence[str]) -> None:
        names = _names_of(wheels)
        with step(f"Installing {', '.join(names)} for Python {self._python}", self._emit):
            # First, so that the next run knows of them even if this one is cut short.
            self._save(replace(record, wheels=sorted({*record.wheels, *names})))
            if dropped := set(record.wheels) - set(names):
                self._venv.pip("uninstall", "--yes", *dropped)
            self._venv.install("--force-reinstall", "--no-deps", "--no-index", *wheels)

    def _prefer_installed(self, distributions: Sequence[str]) -> None:
        """Makes the installed wheels win over the sources, in the tests' subprocesses too."""
        site = self._venv.site_packages
        found = (self._distributions()[name].files or () for name in distributions)
        tops = {file.parts[0].partition(".")[0] for files in found for file in files}
        names = sorted(filter(str.isidentifier, tops))
        shutil.copyfile(installed_first.__file__, site / f"{_HOOK}.py")
        (site / f"{_HOOK}.pth").write_text(f"import {_HOOK}; {_HOOK}.prefer({names!a})\n")

    def _distributions(self) -> dict[str, PathDistribution]:
        folders = self._venv.site_packages.glob("*.dist-info")
        by_name = {canonicalize_name(path.name.partition("-")[0]): path for path in folders}
        return {name: PathDistribution(path) for name, path in by_name.items()}

    def _versions(self) -> dict[str, str]:
        return {name: each.version for name, each in self._distributions().items()}


def _is_check_due(record: _Record) -> bool:
    return not 0 <= time.time() - record.looked_at < _SECONDS_BETWEEN_CHECKS


def _names_of(wheels: Sequence[str]) -> list[str]:
    return [parse_wheel_filename(Path(wheel).name)[0] for wheel in wheels]


def _oldest_allowed(venv: Venv, requirements: Requirements, python: str) -> Version:
    """Returns the oldest jaxlib that the project allows and that has a wheel for `python`."""
    releases = _releases(venv, "jaxlib", "--only-binary=:all:")
    if allowed := [v for v in releases if requirements.allow_jax(v, Python(python).number)]:
        return min(allowed)
    raise BuilderError(
        f"No jaxlib that the project allows has a wheel for Python {python}.",
        "Choose another Python with --python_version.",
    )


def _newer_releases(venv: Venv, installed: Version, python: str) -> list[str]:
    """Returns a sentence for each reason why `installed` is not the newest jax."""
    notes = []
    with suppress(VenvError):  # An index that cannot say is no reason to stop.
        newest = max(_releases(venv, "jax", "--ignore-requires-python"), default=installed)
        reachable = max(_releases(venv, "jax"), default=newest) if newest > installed else newest
        if reachable > installed:
            notes.append(f"jax {reachable} is out, but the requirements hold jax at {installed}.")
        if newest > reachable:
            notes.append(
                f"jax {newest} is out, but not for Python {python}. "
                "To test on it, name a newer Python with --python_version."
            )
    return notes


def _releases(venv: Venv, name: str, *options: str) -> list[Version]:
    lines = venv.pip("index", "versions", name, *options)
    listings = (line.removeprefix(_LISTING) for line in lines if line.startswith(_LISTING))
    return [Version(text) for listing in listings for text in listing.split(", ")]
