"""An interpreter to try wheels with."""

import sys
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock, obstacle_to_locks
from jaxlib_builder.store.store import Store


def find_python(version: str | None, host: Host, emit: Emit) -> Path:
    """The running Python if it is that version or none is asked for, else the store's."""
    if version is None or version == host.python_version:
        return Path(sys.executable)
    advice = f"Run jaxlib-builder itself with Python {version}."
    if obstacle_to_locks(host):
        raise RefusedError(f"There is no locked Python {version} for this machine.", advice)
    number, is_free_threaded = version.removesuffix("-ft"), version.endswith("-ft")
    lock = find_lock("python-ft" if is_free_threaded else "python", number, advice)
    return Store(host).ensure(lock, emit) / "bin" / f"python{number}"
