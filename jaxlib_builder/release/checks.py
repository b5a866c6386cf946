from jaxlib_builder.release.policy import Checker as Checker  # SHIM
