"""The user's network settings. `python build` needs these first, so they import no dependency."""
