# For editors and the type checker. The wheel rule puts plugins/runtime/_loader.py here.
from plugins.runtime._loader import register_handlers as register_handlers
from plugins.runtime._loader import target as target
