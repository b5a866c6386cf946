# SHIM
from jaxlib_builder.bazel.failures import byte_order_mark_in as byte_order_mark_in
