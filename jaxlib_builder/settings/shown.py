"""Settings as they may be printed or published: plain values, with no secrets."""

import re

from jaxlib_builder.settings.model import SETTINGS, Settings

SECRETS = ("remote_header",)

_HIDDEN = "<hidden>"
_HEADER_VALUE = re.compile(r"(--\w+_header[= ][^=]*=).*", re.DOTALL)
_USER_OF_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")


def shown_settings(settings: Settings) -> dict[str, object]:
    """Returns every setting by name, as values for JSON."""
    return {name: _shown(name, getattr(settings, name)) for name in SETTINGS}


def without_secrets(option: str) -> str:
    """Hides the value of a Bazel header option, and the user and password of a URL."""
    return _USER_OF_URL.sub(_HIDDEN, _HEADER_VALUE.sub(rf"\1{_HIDDEN}", option))


def _shown(name: str, value: object) -> object:
    if isinstance(value, tuple):
        return [_shown(name, item) for item in value]
    if value is None or isinstance(value, int):
        return value
    return _HIDDEN if name in SECRETS else without_secrets(str(value))
