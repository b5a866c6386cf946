"""Names that Bazel's built-in tools load."""

def py_test(name, **_kwargs):
    if native.repository_name() != "@bazel_tools":
        fail("%s needs rules_python. Declare it in WORKSPACE, then run jaxlib-builder again." % name)
