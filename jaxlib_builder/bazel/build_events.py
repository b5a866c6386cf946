# SHIM
from jaxlib_builder.bazel.reports import BuildEvents as BuildEvents
from jaxlib_builder.bazel.reports import read_build_events as read_build_events
