"""A clone of JAX itself."""

from pathlib import Path

from jaxlib_builder.errors import RefusedError


def recognise(folder: Path) -> None:
    if (folder / "jax" / "version.py").is_file() and (folder / "jaxlib").is_dir():
        raise RefusedError(
            f"{folder} is a JAX checkout, and this version builds kernel workspaces only.",
            "Use the checkout's own `python build/build.py`.",
        )
