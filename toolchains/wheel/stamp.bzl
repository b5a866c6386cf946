"""The version stamp, from JAX's ML_WHEEL_* variables. Only the packing of wheels reads it."""

visibility("//toolchains/...")

_TYPES = ["snapshot", "release", "nightly", "custom"]

_VARIABLES = {
    "custom_suffix": "ML_WHEEL_VERSION_SUFFIX",
    "date": "ML_WHEEL_BUILD_DATE",
    "git_hash": "ML_WHEEL_GIT_HASH",
    "type": "ML_WHEEL_TYPE",
}

def _stamp_repository_impl(ctx):
    stamp = {field: ctx.getenv(name, "") for field, name in _VARIABLES.items()}
    if stamp["type"] and stamp["type"] not in _TYPES:
        fail("ML_WHEEL_TYPE is %r. Choose from %s." % (stamp["type"], ", ".join(_TYPES)))
    if stamp["type"] == "nightly" and not stamp["date"]:
        fail("ML_WHEEL_TYPE=nightly needs ML_WHEEL_BUILD_DATE.")
    ctx.file("stamp.json", json.encode(stamp))
    ctx.file("BUILD.bazel", 'exports_files(["stamp.json"])')

stamp_repository = repository_rule(_stamp_repository_impl)
