# SHIM
from jaxlib_builder.bazel.startup import is_pinned_before as is_pinned_before
from jaxlib_builder.bazel.startup import read_bazel_pin as read_bazel_pin
