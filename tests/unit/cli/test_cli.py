import pytest

from jaxlib_builder import __version__
from jaxlib_builder.pipeline.build import Pipeline


@pytest.mark.parametrize(
    "arguments",
    [
        ["--python-version=3.13"],
        ["--python_version", "3.13"],
        ["--py", "3.13"],
        ["--python_version=cp313", "--python_version=3.13"],
    ],
)
def test_spellings_of_a_flag(plan, arguments):
    assert plan(*arguments) == plan("--python_version=3.13")


def test_a_value_that_looks_like_a_flag_is_left_alone(plan):
    assert plan("--bazel_options", "--verbose-x=a-b")["options"][-1] == "--verbose-x=a-b"


def test_build_is_the_default_command(run):
    assert run("build", "--dry-run").out == run("--dry_run").out != ""


def test_help_and_version(run):
    assert "--cuda_compute_capabilities" in run("--help").out
    assert run("--version").out == f"jaxlib-builder {__version__}\n"


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (OSError(28, "No space left on device", "/cache/x"), 1, "No space left on device"),
        (KeyError("x"), 1, "Unexpected KeyError"),
    ],
)
def test_only_verbose_shows_a_traceback(run, monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Pipeline, "build", fail)
    done = run("--js")
    assert done.status == status
    assert message in done.json["error"]
    assert "Traceback" not in done.err
    assert "Traceback" in run("--verbose").err


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("biuld", "Did you mean build?"),
        ("jaxlib,jax-cuda-plugin", "pass --wheels=jaxlib,jax-cuda-plugin"),
        ("--workspace=. doctor", "as in `jaxlib-builder doctor"),
        ("--wheels=cuda", "Did you mean jax-cuda-plugin?"),
    ],
)
def test_a_near_miss_gets_a_hint(run, arguments, hint):
    done = run(*arguments.split())
    assert (done.status, hint in done.err) == (2, True)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("help verify", "verify --help"),
        ("toolchains", "toolchains list"),
        ("toolchains --json", "toolchains list --json"),
    ],
)
def test_short_forms(run, short, full):
    done = run(*short.split())
    assert (done.status, done) == (0, run(*full.split()))


@pytest.mark.parametrize(
    ("key", "hint"), [("verbose", "Pass --verbose"), ("cache_dir", "variable")]
)
def test_a_key_that_is_given_another_way_is_told_which(run, workspace, key, hint):
    (workspace / "jaxlib-builder.toml").write_text(f'{key} = "x"')
    assert hint in run("--dry_run").err


def test_no_bazel_is_fetched_in_order_to_stop_it(run):
    assert run("bazel", "shutdown").status == 0


def test_doctor_names_a_check_that_passed_only_when_asked(run):
    assert "checks found nothing" in run("doctor").out
    assert ["clang works" in run("doctor", *each).out for each in ([], ["--verbose"])] == [
        False,
        True,
    ]
