"""Names that Bazel's built-in WORKSPACE loads."""

def local_java_repository(**_kwargs):
    pass
