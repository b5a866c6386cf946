"""An analysis test of what the rules would run or write. It compiles nothing."""

visibility("private")

_ActionsInfo = provider(doc = "The actions of a target and of those below it.", fields = ["actions"])

_EDGES = ["deps", "extension", "extensions", "srcs"]

def _collect_actions_impl(target, ctx):
    edges = [getattr(ctx.rule.attr, name, None) for name in _EDGES]
    below = [each for edge in edges for each in (edge if type(edge) == "list" else [edge]) if each]
    theirs = [each[_ActionsInfo].actions for each in below if _ActionsInfo in each]
    return _ActionsInfo(actions = depset(target.actions, transitive = theirs))

_collect_actions = aspect(implementation = _collect_actions_impl, attr_aspects = _EDGES)

_COPTS = "//command_line_option:copt"
_MODE = "//command_line_option:compilation_mode"
_TOOLCHAINS = "//command_line_option:extra_toolchains"

_configure = transition(
    implementation = lambda settings, attr: {
        _COPTS: settings[_COPTS] + attr.copts,
        _MODE: attr.compilation_mode,
        _TOOLCHAINS: settings[_TOOLCHAINS] + attr.extra_toolchains,
    },
    inputs = [_COPTS, _TOOLCHAINS],
    outputs = [_COPTS, _MODE, _TOOLCHAINS],
)

def _action_test_impl(ctx):
    texts = [
        " %s " % " ".join(action.argv or [action.content.strip()])
        for action in ctx.attr.target[0][_ActionsInfo].actions.to_list()
        if action.mnemonic == ctx.attr.mnemonic and
           any([file.basename == ctx.attr.output for file in action.outputs.to_list()])
    ]
    problems = [] if texts else ["No %s action makes %s." % (ctx.attr.mnemonic, ctx.attr.output)]
    for text in texts:
        problems += ["%r is missing from:%s" % (each, text) for each in ctx.attr.has if each not in text]
        problems += ["%r should not be in:%s" % (each, text) for each in ctx.attr.lacks if each in text]
    return [AnalysisTestResultInfo(success = not problems, message = "\n".join(problems))]

_action_test = rule(
    implementation = _action_test_impl,
    analysis_test = True,
    attrs = {
        "compilation_mode": attr.string(default = "opt"),
        "copts": attr.string_list(),
        "extra_toolchains": attr.string_list(),
        "has": attr.string_list(doc = "Texts that the command, or the written file, must hold."),
        "lacks": attr.string_list(doc = "Texts that it must not hold."),
        "mnemonic": attr.string(mandatory = True),
        "output": attr.string(doc = "The name of a file that the action makes.", mandatory = True),
        "target": attr.label(aspects = [_collect_actions], cfg = _configure, mandatory = True),
    },
)

def action_test(name, **kwargs):
    """Checks the actions, at or below `target`, that have this `mnemonic` and `output`."""
    _action_test(name = name, tags = ["manual"], **kwargs)
