"""A layer is the settings that one source gives: the flags, a variable, or a table of a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

from jaxlib_builder.errors import RefusedError, did_you_mean
from jaxlib_builder.settings.model import SETTINGS, About, Form, Setting, Settings
from jaxlib_builder.settings.values import Origin, kind_of, read_value

# The axis of a release's matrix that no single build has.
ACCELERATORS = Setting(
    "accelerators",
    Annotated[str | None, Form.ACCELERATORS],
    None,
    About("What to release for, such as cpu,cuda12,cuda13,rocm. Default: as --wheels.", "LIST"),
)
PYTEST_OPTIONS = Setting(
    "pytest_options",
    tuple[str, ...],
    (),
    About("One more argument that `test` gives pytest, before those after --. Repeatable.", "ARG"),
)
KNOWN = {**SETTINGS, ACCELERATORS.name: ACCELERATORS, PYTEST_OPTIONS.name: PYTEST_OPTIONS}

# Scripts written for JAX's build.py pass these empty when they have nothing to give.
_EMPTY_IS_NOT_GIVEN = (
    *("bazel_path", "clang_path", "gcc_path", "local_xla_path", "rocm_path"),
    *("cuda_compute_capabilities", "cuda_version", "cudnn_version"),
)


_FLAGS_ALONE = ("configure_only", "dry_run", "json", "no_smoke", "oldest_jax", "only", "verbose")
_OTHER_WAYS = {
    **{name: f"Pass --{name} on the command line." for name in _FLAGS_ALONE},
    "cache_dir": "Set the variable JAXLIB_BUILDER_CACHE_DIR.",
    "conda_mirror": "Set the variable JAXLIB_BUILDER_CONDA_MIRROR.",
}


class Layer(NamedTuple):
    source: str
    values: Mapping[str, object]


def read_layer(source: str, entries: Iterable[tuple[str, object, Origin]]) -> Layer:
    """Reads one source's entries: each a key as spelled, its value as written, and its origin."""
    values: dict[str, object] = {}
    seen: dict[str, str] = {}
    for key, written, origin in entries:
        name = name_of(key)
        if name not in KNOWN:
            advice = _OTHER_WAYS.get(name, "")
            raise unknown(
                f"{origin.label} is not a setting.", name, () if advice else KNOWN, advice
            )
        if seen.setdefault(name, key) != key:
            raise origin.refuse(f"repeats {seen[name]}", "Keep one of the two.")
        value = read_value(KNOWN[name], written, origin)
        may_be_blank = name in _EMPTY_IS_NOT_GIVEN or kind_of(KNOWN[name]) == "repeated"
        if value or written == [] or not may_be_blank:
            values[name] = value
    return Layer(source, values)


def name_of(key: str) -> str:
    return key.lower().replace("-", "_")


def unknown(message: str, name: str, known: Iterable[str], advice: str = "") -> RefusedError:
    """Returns the refusal of an unknown name, with the nearest known one as a hint."""
    advice = advice or "`jaxlib-builder build --help` lists the settings."
    return RefusedError(message + did_you_mean(name, known), advice)


def flatten(layers: Sequence[Layer]) -> Settings:
    """Merges layers into settings. The first layer that has a setting decides it."""
    deciding = {
        name: layer for layer in reversed(layers) for name in layer.values if name in SETTINGS
    }
    settings = Settings(
        **{name: layer.values[name] for name, layer in deciding.items()},  # type: ignore[arg-type]
        sources={name: layer.source for name, layer in deciding.items()},
    )
    asked = (f"--config={name}" for name in dict.fromkeys(settings.config))
    configs = (option for option in asked if option not in settings.bazel_options)
    return replace(settings, bazel_options=(*configs, *settings.bazel_options))
