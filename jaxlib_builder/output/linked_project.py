# SHIM
from jaxlib_builder.output.editable import BACKEND_FOLDER as BACKEND_FOLDER
from jaxlib_builder.output.editable import link_project as link_project
