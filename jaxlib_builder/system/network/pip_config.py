"""Reads pip's settings from its configuration files and variables, by the rules in its manual."""

import configparser
import os
import sys
from collections.abc import Mapping
from pathlib import Path

_OTHER_NAMES = {"default-timeout": "timeout", "pypi-url": "index-url"}


def config_files(environment: Mapping[str, str]) -> list[Path]:
    """Returns the files that this Python's pip would look for, the weakest first."""
    named = environment.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = Path(environment.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111
    shared = (environment.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    system = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
    user = [home / ".pip", Path(environment.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip"))
        user.append(home / "Library/Application Support/pip")
    if named and os.access(named, os.F_OK):
        user = []
    files = [folder / "pip.conf" for folder in (*system, *user, Path(sys.prefix))]
    return [*files, Path(named)] if named else files


def sections_of(file: Path) -> dict[str, dict[str, str]]:
    """Returns a file's settings by section. Raises ValueError if it is malformed."""
    parser = configparser.RawConfigParser()
    try:
        parser.read(file)
    except configparser.Error as error:
        raise ValueError(f"{file} is malformed") from error
    return {
        section: {_setting_name(key): value for key, value in parser.items(section)}
        for section in parser.sections()
    }


def settings_for(command: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings that a pip command would have. Raises ValueError as `sections_of`."""
    files = [sections_of(file) for file in config_files(environment)]
    layers = [
        {name: value for file in files for name, value in file.get(section, {}).items()}
        for section in ("global", command)
    ]
    layers.append({_setting_name(k[4:]): v for k, v in environment.items() if k.startswith("PIP_")})
    return {name: value for layer in layers for name, value in layer.items() if value}


def _setting_name(key: str) -> str:
    name = key.lower().replace("_", "-").removeprefix("--")
    return _OTHER_NAMES.get(name, name)
