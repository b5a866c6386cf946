"""Settings as they may be printed or published: plain values, with no secrets."""

from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.system.secrets import HIDDEN, without_secrets

SECRETS = ("remote_header",)


def shown_settings(settings: Settings) -> dict[str, object]:
    """Returns every setting by name, as values for JSON."""
    return {name: _shown(name, getattr(settings, name)) for name in SETTINGS}


def _shown(name: str, value: object) -> object:
    if isinstance(value, tuple):
        return [_shown(name, item) for item in value]
    if value is None or isinstance(value, int):
        return value
    return HIDDEN if name in SECRETS else without_secrets(str(value))
