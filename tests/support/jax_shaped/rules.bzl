"""Stand-ins for JAX's wheel rules. `--define=fault=NAME` spoils plugins; see make_wheel.py."""

load("//:constants.bzl", "BINARIES", "PYTHON", "VERSION")

_VARIABLES = [
    "HERMETIC_CUDA_COMPUTE_CAPABILITIES",
    "HERMETIC_PYTHON_VERSION",
    "ML_WHEEL_BUILD_DATE",
    "ML_WHEEL_GIT_HASH",
    "ML_WHEEL_TYPE",
    "ML_WHEEL_VERSION_SUFFIX",
    "TF_ROCM_AMDGPU_TARGETS",
]

def _settings_impl(ctx):
    values = {name: ctx.os.environ.get(name) for name in _VARIABLES}
    values["hash_of_path"] = str(hash(ctx.os.environ.get("PATH", "")))
    ctx.file("values.json", json.encode(values))
    ctx.file("BUILD.bazel", 'exports_files(["values.json"])')

settings = repository_rule(implementation = _settings_impl, environ = _VARIABLES + ["PATH"])

flag = rule(implementation = lambda _: [], build_setting = config.string(flag = True))

def _recipe(ctx):
    recipe = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(recipe, json.encode({
        "binaries": BINARIES,
        "defines": {k: v for k, v in ctx.var.items() if k.islower()},
        "makes": ctx.attr.makes,
        "version": VERSION,
    }))
    return [ctx.file._script, recipe, ctx.file._values]

def _jax_wheel_impl(ctx):
    inputs = _recipe(ctx)
    folder = ctx.attr.makes if ctx.attr.editable else ctx.label.name
    output = ctx.actions.declare_directory("dist/" + folder)
    ctx.actions.run(
        executable = PYTHON,
        arguments = [file.path for file in inputs] + ["--output_path=" + output.path] +
                    (["--editable"] if ctx.attr.editable else []),
        inputs = inputs,
        outputs = [output],
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([output]))

def _wheel_program_impl(ctx):
    inputs = _recipe(ctx)
    program = ctx.actions.declare_file(ctx.label.name)
    paths = " ".join([file.short_path for file in inputs])
    ctx.actions.write(program, '#!/bin/sh\nexec "%s" %s "$@"\n' % (PYTHON, paths), True)
    return DefaultInfo(executable = program, runfiles = ctx.runfiles(inputs))

_ATTRIBUTES = {
    "editable": attr.bool(),
    "makes": attr.string(),
    "_script": attr.label(default = "//:make_wheel.py", allow_single_file = True),
    "_values": attr.label(default = "@settings//:values.json", allow_single_file = True),
}

jax_wheel = rule(implementation = _jax_wheel_impl, attrs = _ATTRIBUTES)
wheel_program = rule(implementation = _wheel_program_impl, attrs = _ATTRIBUTES, executable = True)
