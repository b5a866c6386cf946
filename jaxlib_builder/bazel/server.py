# SHIM
from jaxlib_builder.bazel.startup import QUICK_START as QUICK_START
