# SHIM
from jaxlib_builder.bazel.startup import jdk_option as jdk_option
from jaxlib_builder.bazel.startup import postdate_install_base as postdate_install_base
from jaxlib_builder.bazel.startup import provisioned_launcher as provisioned_launcher
from jaxlib_builder.bazel.startup import users_launcher as users_launcher
from jaxlib_builder.bazel.startup import variables_to_start as variables_to_start
