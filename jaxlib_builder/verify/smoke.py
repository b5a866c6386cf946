"""Installs wheels into clean environments and runs them, for `verify --smoke`."""

import functools
import importlib.metadata
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from jaxlib_builder.binaries.manylinux import vendor_libraries
from jaxlib_builder.events import Emit, step
from jaxlib_builder.settings.host import Host
from jaxlib_builder.targets.python import Python
from jaxlib_builder.verify import smoke_probe
from jaxlib_builder.verify.emulator import EmulatedPython, is_native, obstacle_to_running
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Finding
from jaxlib_builder.verify.matching import (
    JAX_PLUGIN,
    are_for_different_gpus,
    fit_together,
    interpreters_of,
)
from jaxlib_builder.verify.report import Report
from jaxlib_builder.verify.venv import Venv, VenvError

# Returns the interpreter of a version such as `3.13-ft`, or of any version if given None.
# The second argument says whether it must be the emulated one.
PythonFinder = Callable[[str | None, bool], Path | EmulatedPython]

_SECONDS_FOR_A_TASK, _SECONDS_FOR_AN_EMULATED_TASK = 180, 1800
_UNSAFE_TO_INSTALL = ("archive", "limits", "unsafe-path")


def smoke_test(report: Report, find_python: PythonFinder, host: Host, emit: Emit) -> Report:
    """Adds to the report what happens when its wheels are used.

    Each group of wheels that go together gets an environment. pip fetches what else they need.
    """
    unsafe = {f.wheel for f in report.findings if f.check in _UNSAFE_TO_INSTALL}
    wheels = [
        w for w in report.wheels.values() if w.is_readable and w.name and w.path not in unsafe
    ]
    runnable, findings = [], []
    for wheel in wheels:
        if obstacle := obstacle_to_running(wheel.platforms, host):
            message = f"was not run, because {obstacle.message}"
            findings.append(Defect("smoke", "", message, obstacle.advice).of(wheel.path))
        else:
            runnable.append(wheel)
    for group in installable_groups(runnable):
        is_emulated = not all(is_native(wheel.platforms) for wheel in group)
        python = find_python(_python_for(group), is_emulated)
        names = ", ".join(wheel.distribution for wheel in group)
        title = f"Smoke test of {names}{' under qemu' if is_emulated else ''}"
        with step(title, emit), tempfile.TemporaryDirectory(prefix="smoke-") as folder:
            findings += _install_and_run(group, python, Path(folder), emit)
    return report.with_findings(dict.fromkeys(findings))


def installable_groups(wheels: Sequence[WheelFacts]) -> list[list[WheelFacts]]:
    """Groups the wheels that can share an environment. One wheel may be in several groups."""
    # Groups start from the wheels that are tied to a Python or a GPU.
    ordered = sorted(wheels, key=lambda w: (not interpreters_of(w), not w.accelerator.vendor))
    groups: list[list[WheelFacts]] = []
    for first in ordered:
        if not any(first is wheel for group in groups for wheel in group):
            group = [first]
            for wheel in ordered:
                fits = all(fit_together(wheel, each) for each in group)
                if fits and not are_for_different_gpus((wheel, *group)):
                    group.append(wheel)
            groups.append(group)
    return groups


def _python_for(group: list[WheelFacts]) -> str | None:
    pythons = [python for wheel in group for python in interpreters_of(wheel)]
    exact = [python for python in pythons if python.is_exact]
    newer_than_ours = [python for python in pythons if python.minor > sys.version_info.minor]
    if exact or newer_than_ours:
        return max(exact or newer_than_ours).python
    # Wheels for every Python may still require a newer one than ours.
    required = (text for w in group for text in (w.metadata or {}).get("requires-python", ()))
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(",".join(required))
        if not Python.running().meets(allowed):
            later = (Python(f"3.{sys.version_info.minor + ahead}") for ahead in range(1, 10))
            return next((python for python in later if python.meets(allowed)), None)
    return None


def _install_and_run(
    group: list[WheelFacts], python: Path | EmulatedPython, folder: Path, emit: Emit
) -> Iterator[Finding]:
    venv = Venv(folder, emit)
    try:
        venv.create(python)
        _install(group, venv)
    except VenvError as failure:
        advice = "Add the wheels that it needs to the set, or check pip's index settings."
        yield Defect("smoke", "", f"cannot be installed: {failure.cause}", advice).of(group[0].path)
        return
    modules = {name: (w, member) for w in group for name, member in _modules_to_import(w).items()}
    seconds = _SECONDS_FOR_A_TASK if isinstance(python, Path) else _SECONDS_FOR_AN_EMULATED_TASK
    status, lines = venv.run(
        ["-I", smoke_probe.__file__, str(seconds), *modules], folder, {"JAX_PLATFORMS": "cpu"}
    )
    for name, error in _failures(status, lines).items():
        owners = [wheel for wheel in group if wheel.distribution == "jaxlib"] or group
        wheel, member = modules.get(name, (owners[0], ""))
        yield _defect(name, member, error).of(wheel.path)


def _install(group: list[WheelFacts], venv: Venv) -> None:
    install = functools.partial(venv.install, "--ignore-installed", "--only-binary=:all:")
    paths = {wheel.distribution: str(wheel.path.absolute()) for wheel in group}
    versions = [w.name.version for w in group if w.name and w.distribution == "jaxlib"]
    if all(version.public == version.base_version for version in versions):
        install(*paths.values(), *_jax_for(group))
        return
    # At a release's tag jax requires exactly that jaxlib, yet runs with a .dev build of it. So
    # pip is shown every requirement but those on the wheels themselves and on jax.
    jaxlib = paths.pop("jaxlib")
    install("--no-deps", *paths.values(), *_jax_for(group))
    installed = importlib.metadata.distributions(path=[str(venv.site_packages)])
    required = {line for each in installed for line in each.requires or ()}
    provided = {"jax", "jaxlib", *paths}
    names = {line: canonicalize_name(re.split(r"[^\w.-]", line.strip())[0]) for line in required}
    install(jaxlib, *sorted(line for line in required if names[line] not in provided))


def _jax_for(group: list[WheelFacts]) -> list[str]:
    """Returns the jax requirement to install. jax refuses a newer jaxlib, or a much older one."""
    if any(wheel.distribution == "jax" for wheel in group):
        return []
    for wheel in sorted(group, key=lambda wheel: wheel.distribution != "jaxlib"):
        if wheel.name and (wheel.distribution == "jaxlib" or JAX_PLUGIN.match(wheel.distribution)):
            return [f"jax=={wheel.name.version.base_version}"]
    return ["jax"]


def _modules_to_import(wheel: WheelFacts) -> dict[str, str]:
    """Returns each top-level package and native module, with the member that holds it."""
    packages = {
        path.partition("/")[0]: member
        for path, member in wheel.installed.items()
        if path.partition("/")[2] == "__init__.py" and path.partition("/")[0].isidentifier()
    }
    # Our runtime's loader only warns of a plugin whose library does not load.
    runtimes = {
        f"{path.partition('/')[0]}._kernels": member
        for path, member in wheel.installed.items()
        if path.partition("/")[2] == "_libkernels.so"
    }
    return packages | wheel.native_modules() | runtimes


def _failures(status: int, lines: list[str]) -> dict[str, str]:
    """Returns the error of each failed task. One that started and never ended crashed Python."""
    marked = [line.partition(smoke_probe.MARK)[2] for line in lines if smoke_probe.MARK in line]
    outcomes = dict(json.loads(line) for line in marked)
    ended = f"Python ended with {f'signal {-status}' if status < 0 else f'status {status}'}"
    failures = {name: error or ended for name, error in outcomes.items() if error != ""}
    if not failures and (status or smoke_probe.COMPUTATION not in outcomes):
        return {smoke_probe.COMPUTATION: ended}
    return failures


def _defect(name: str, member: str, error: str) -> Defect:
    advice = "Run it with --verbose for the traceback."
    if name == smoke_probe.COMPUTATION:
        return Defect("smoke", "", f"cannot run a jitted computation: {error}", advice)
    library = error.partition(": cannot open shared object file")[0].rpartition(" ")[2]
    if vendor_libraries((library,)):
        message = f"was not imported, because this machine has no {library}"
        return Defect("smoke", member, message, "Run --smoke where it is installed.", "warning")
    message = f"cannot be imported: {error}"
    # Published jaxlibs carry such a module, _sdy_mpmd, and JAX never imports it.
    if member.startswith("jaxlib/") and "No module named 'jax.jaxlib'" in error:
        return Defect("smoke", member, message, "Nothing to do: JAX does not use it.", "warning")
    return Defect("smoke", member, message, advice)
