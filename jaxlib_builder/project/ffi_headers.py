from jaxlib_builder.project import ffi_headers_for

ffi_headers = ffi_headers_for  # SHIM
