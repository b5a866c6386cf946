"""Solves toolchains/locks/requests/*.toml into lock files: all of them, or those named."""

import sys

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Event, Notice
from jaxlib_builder.provision.locks import LOCKS_DIR
from jaxlib_builder.provision.solve import update_locks


def show(event: Event) -> None:
    if isinstance(event, Notice):
        print(event.text)


if __name__ == "__main__":
    try:
        update_locks(LOCKS_DIR, sys.argv[1:], show)
    except BuilderError as error:
        sys.exit("\n".join(filter(None, [error.details, error.message, error.advice])))
