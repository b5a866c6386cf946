from jaxlib_builder.wheels.zip_writer import Compression as Compression  # SHIM
