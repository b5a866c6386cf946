# SHIM
from jaxlib_builder.output.publish import PublishedWheel as PublishedWheel
from jaxlib_builder.output.publish import deliver as deliver
