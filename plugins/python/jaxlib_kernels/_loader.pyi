# For editors and the type checker. The wheel rule puts plugins/runtime/_loader.py here.
from plugins.runtime._loader import batched_call as batched_call
from plugins.runtime._loader import describe as describe
from plugins.runtime._loader import load_library as load_library
from plugins.runtime._loader import register_handlers as register_handlers
from plugins.runtime._loader import target as target
