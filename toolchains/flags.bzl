"""Build settings. A change of one recompiles only what selects on it, unlike a --copt."""

visibility("//toolchains/...")

_bool_flag = rule(implementation = lambda _ctx: [], build_setting = config.bool(flag = True))

internal_flag = rule(
    doc = "A setting that only a transition changes.",
    implementation = lambda ctx: config_common.FeatureFlagInfo(value = str(ctx.build_setting_value)),
    build_setting = config.bool(),
)

def is_on(flag):
    """Says whether the target of an `internal_flag` or a `has_files` is true."""
    return flag[config_common.FeatureFlagInfo].value == "True"

def switch(name):
    """Declares a flag that is off by default, and the condition `is_<name>`."""
    _bool_flag(name = name, build_setting_default = False)
    native.config_setting(name = "is_" + name, flag_values = {":" + name: "True"}, visibility = ["//visibility:public"])

computed_flag = rule(
    doc = "Lets a `config_setting` test the result of a select().",
    implementation = lambda ctx: config_common.FeatureFlagInfo(value = ctx.attr.value),
    attrs = {"value": attr.string()},
)

has_files = rule(
    doc = "A flag for a `config_setting`: True if `srcs` holds any file.",
    implementation = lambda ctx: config_common.FeatureFlagInfo(value = str(bool(ctx.files.srcs))),
    attrs = {"srcs": attr.label_list(allow_files = True)},
)
