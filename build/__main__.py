"""`python build`: runs jaxlib-builder from this checkout, in a private environment.

This file needs none of the tool's dependencies, and has syntax old enough to tell an old Python so.
"""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parent.parent
PR_SET_PDEATHSIG = 1
LAUNCH = "import sys; sys.path.insert(0, sys.argv.pop(1)); import jaxlib_builder.cli as c; c.main()"


def fail(message: str, advice: str, status: int = 1) -> NoReturn:
    print(f"error: {message}\n{advice}", file=sys.stderr)
    if "--json" in sys.argv:
        import json

        print(json.dumps({"schema": 1, "error": message, "advice": advice}))
    sys.exit(status)


def cache_dir() -> Path:
    """Returns the same cache folder as `Host.current`, using only the standard library."""
    chosen = os.environ.get("JAXLIB_BUILDER_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser().resolve()
    caches = os.environ.get("XDG_CACHE_HOME", "").strip() or "~/.cache"
    return Path(caches, "jaxlib-builder").expanduser().resolve()


def dependencies() -> list[str]:
    import tomllib

    with (CHECKOUT / "pyproject.toml").open("rb") as file:
        return sorted(tomllib.load(file)["project"]["dependencies"])


def environment_for(requirements: list[str]) -> Path:
    """Returns a folder named after the interpreter and requirements, so it never needs updating."""
    identity = "\n".join([sys.base_prefix, sys.version, *requirements])
    return cache_dir() / "environments" / hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]


def is_ready(environment: Path) -> bool:
    return (environment / "ready").exists() and (environment / "bin" / "python").exists()


def pip_runner() -> str | None:
    """Returns the script that runs this Python's pip in another environment, if there is one."""
    import importlib.util

    pip = importlib.util.find_spec("pip")
    runner = Path(pip.origin).with_name("__pip-runner__.py") if pip and pip.origin else None
    return str(runner) if runner and runner.is_file() else None


def install(environment: Path, requirements: list[str], lock: int) -> None:
    import ctypes
    import importlib.util
    import signal
    import subprocess
    import venv

    sys.path.insert(0, str(CHECKOUT))
    from jaxlib_builder.system.network import certificates
    from jaxlib_builder.system.network.pip_variables import pip_variables, suits_this_tool

    # ensurepip takes seconds, and Debian leaves it out of its base Python.
    runner = pip_runner()
    if not runner and importlib.util.find_spec("ensurepip") is None:
        fail("This Python has no recent pip and no ensurepip.", "Install python3-venv.")
    venv.create(environment, clear=True, symlinks=True, with_pip=not runner)
    pip = [str(environment / "bin" / "python"), "-I", *([runner] if runner else ["-m", "pip"])]
    command = [*pip, "install", "--disable-pip-version-check", "--no-cache-dir"]
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    with pip_variables("install", suits_this_tool) as variables:
        merged = {**os.environ, "PYTHONPATH": None, **variables}
        done = subprocess.run(
            [*command, *requirements],
            env={name: value for name, value in merged.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # pip gets a SIGTERM if this process is killed, and holds the lock until it is gone.
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))) if prctl else None,
            pass_fds=[lock],
        )
    if done.returncode:
        said = done.stdout.decode(errors="replace")
        sys.stderr.write(said)
        failure = "pip could not install the tool's dependencies"
        if certificates.is_refusal(said):
            advice = certificates.advice_on_refusal(said, os.environ)
            fail(f"{failure}: the server's certificate is not trusted.", advice)
        fail(f"{failure}.", "Check its index, then try again.")
    (environment / "ready").touch()


def set_up(environment: Path, requirements: list[str]) -> None:
    import fcntl
    import signal
    import subprocess

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        environment.parent.mkdir(parents=True, exist_ok=True)
        with environment.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_ready(environment):
                print(f"Setting up jaxlib-builder in {environment}", file=sys.stderr, flush=True)
                install(environment, requirements, lock.fileno())
    except (OSError, subprocess.CalledProcessError) as error:
        fail(
            f"Cannot set up {environment}: {error}",
            "Set JAXLIB_BUILDER_CACHE_DIR to a writable folder with free space.",
        )
    except KeyboardInterrupt:
        fail("Interrupted.", "Run the command again to carry on.", 130)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        found = sys.version.split()[0]
        fail(f"jaxlib-builder needs Python 3.11 or later, not {found}.", "Use a newer Python.", 2)
    if os.name != "posix":
        fail("`python build` does not run on Windows.", "Run it on Linux x86_64, or in WSL.", 2)
    requirements = dependencies()
    environment = environment_for(requirements)
    if not is_ready(environment):
        if "--offline" in sys.argv:
            fail(f"{environment} is not set up yet.", "Run `python build --help` online once.", 2)
        set_up(environment, requirements)
    python = str(environment / "bin" / "python")
    # -I keeps PYTHONPATH, the user's site-packages and the current folder out of the tool.
    os.execv(python, [python, "-I", "-c", LAUNCH, str(CHECKOUT), *sys.argv[1:]])


if __name__ == "__main__":
    main()
