# SHIM
from jaxlib_builder.explain.journal import changes as changes
