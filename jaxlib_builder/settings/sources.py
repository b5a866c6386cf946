"""Flags win over variables, variables over a profile, and a profile over the rest of its file."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self, cast

from jaxlib_builder.settings.config_file import CONFIG_FILE, ConfigFile, read_config_files
from jaxlib_builder.settings.layers import (
    ACCELERATORS,
    KNOWN,
    PYTEST_OPTIONS,
    Layer,
    flatten,
    read_layer,
    unknown,
)
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import SECRETS
from jaxlib_builder.settings.values import Origin, kind_of

PREFIX = "JAXLIB_BUILDER_"
_PROFILE_VARIABLE = f"{PREFIX}PROFILE"


class Sources(NamedTuple):
    """Every source of settings. `overrides` are the flags, variables and chosen profile."""

    overrides: tuple[Layer, ...]
    files: tuple[ConfigFile, ...]

    @classmethod
    def read(
        cls,
        workspace: Path | None,
        flags: Mapping[str, object],
        environment: Mapping[str, str],
    ) -> Self:
        """Reads all sources. `flags` has text or lists by name, and may have a `profile`."""
        given = {key.lstrip("-"): written for key, written in flags.items()}
        profile = given.pop("profile", environment.get(_PROFILE_VARIABLE))
        entries = ((key, value, Origin(f"--{key}", Path.cwd())) for key, value in given.items())
        files = read_config_files(workspace) if workspace else []
        chosen = _profile_layers(str(profile), files) if profile else []
        return cls((read_layer("flag", entries), *_variables(environment), *chosen), tuple(files))

    def settings(self) -> Settings:
        return flatten([*self.overrides, *(file.base for file in self.files)])

    def pytest_options(self) -> tuple[str, ...]:
        layers, name = (*self.overrides, *(file.base for file in self.files)), PYTEST_OPTIONS.name
        given = (layer.values[name] for layer in layers if name in layer.values)
        return cast("tuple[str, ...]", next(given, ()))

    def release_settings(self, accelerator: str = "") -> Settings:
        return flatten(self._release_layers(accelerator))

    def release_accelerators(self) -> str | None:
        """Returns the accelerators that were named, or None where `wheels` decides them."""
        for layer in self._release_layers():
            if layer.values.keys() & {ACCELERATORS.name, "wheels"}:
                named = layer.values.get(ACCELERATORS.name)
                return str(named) if named else None
        return None

    def _release_layers(self, accelerator: str = "") -> list[Layer]:
        return [
            *self.overrides,
            *(f.accelerators[accelerator] for f in self.files if accelerator in f.accelerators),
            *(file.release for file in self.files),
            *(file.base for file in self.files),
        ]


def variable_of(name: str) -> str:
    return PREFIX + name.upper()


def misspelt_variables(environment: Mapping[str, str]) -> Iterator[str]:
    """Yields a warning for each variable that nearly names a setting."""
    names = [*KNOWN, "profile", "cache_dir", "conda_mirror"]
    for variable in sorted(name for name in environment if name.startswith(PREFIX)):
        import difflib

        close = difflib.get_close_matches(variable.removeprefix(PREFIX).lower(), names, 1, 0.8)
        if close and variable_of(close[0]) != variable:
            yield f"{variable} is not a setting. Did you mean {variable_of(close[0])}?"


def _variables(environment: Mapping[str, str]) -> Iterator[Layer]:
    for name, setting in KNOWN.items():
        variable = variable_of(name)
        text = environment.get(variable)
        # CI systems set a variable to nothing where they have no value for it.
        if text is None or (not text and name != "disk_cache"):
            continue
        origin = Origin(variable, Path.cwd())
        written = _split(name, text, origin) if kind_of(setting) == "repeated" else text
        yield read_layer(variable, [(name, written, origin)])


def _split(name: str, text: str, origin: Origin) -> list[str]:
    if name in SECRETS:
        return text.splitlines()
    try:
        return shlex.split(text)
    except ValueError as error:
        raise origin.refuse(f"cannot be split: {error}", "Quote it as for a shell.") from error


def _profile_layers(name: str, files: list[ConfigFile]) -> list[Layer]:
    if layers := [file.profiles[name] for file in files if name in file.profiles]:
        return layers
    names = sorted({name for file in files for name in file.profiles})
    advice = f"Add a table [profiles.{name}] to {CONFIG_FILE}."
    if names:
        advice = f"The profiles are {', '.join(names)}."
    raise unknown(f"There is no profile named {name!r}.", name, names, advice)
