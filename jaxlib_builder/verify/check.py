from jaxlib_builder.verify.findings import printable as printable  # SHIM
