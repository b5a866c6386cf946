"""Names that Bazel's built-in WORKSPACE loads."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
