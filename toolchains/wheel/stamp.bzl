"""The version stamp, from JAX's ML_WHEEL_* variables. Only the packing of wheels reads it."""

_VARIABLES = {
    "custom_suffix": "ML_WHEEL_VERSION_SUFFIX",
    "date": "ML_WHEEL_BUILD_DATE",
    "git_hash": "ML_WHEEL_GIT_HASH",
    "type": "ML_WHEEL_TYPE",
}

def _stamp_repository_impl(ctx):
    ctx.file("stamp.json", json.encode({k: ctx.getenv(name, "") for k, name in _VARIABLES.items()}))
    ctx.file("BUILD.bazel", 'exports_files(["stamp.json"])')

stamp_repository = repository_rule(_stamp_repository_impl)
