from jaxlib_builder.store.choose import find_python as find_python  # SHIM
