from jaxlib_builder.backend.sdist import sources_of as sources_of  # SHIM
