"""Names that Bazel's built-in tools load."""

def py_test(**_kwargs):
    pass
