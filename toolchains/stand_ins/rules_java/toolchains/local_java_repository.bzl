"""Names that Bazel's built-in WORKSPACE loads."""

def local_java_repository(name, **_kwargs):
    if name != "local_jdk":
        fail("Cannot declare %s: Bazel's built-in Java rules are off. Load local_java_repository from a rules_java of your own." % name)
