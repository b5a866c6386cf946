"""Names that Bazel's built-in WORKSPACE loads."""

JDK_BUILD_TEMPLATE = ""
