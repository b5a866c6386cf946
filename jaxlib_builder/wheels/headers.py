from jaxlib_builder.wheels.dist_info import parse_headers as parse_headers  # SHIM
from jaxlib_builder.wheels.dist_info import spdx_expression as spdx_expression  # SHIM
