"""Fetches the locked linters and prints the folder that holds them."""

from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.store import Store

if __name__ == "__main__":
    with Output().progress() as emit:
        folder = Store(Host.current()).ensure(find_lock("devtools"), emit)
    print(folder / "bin")
