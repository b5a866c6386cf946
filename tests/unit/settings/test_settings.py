import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import shown_settings
from jaxlib_builder.settings.sources import Sources

FILE = "jaxlib-builder.toml"


@pytest.fixture
def read(tmp_path):
    def read_settings(text="", flags=None, **variables):
        (tmp_path / FILE).write_bytes(text.encode())
        environment = {f"JAXLIB_BUILDER_{name}": value for name, value in variables.items()}
        return Sources.read(tmp_path, flags or {}, environment).settings()

    return read_settings


def test_each_source_wins_over_the_next(plan, workspace, with_bindings, monkeypatch):
    def python(*flags):
        return next(o for o in plan(*flags)["options"] if "HERMETIC_PYTHON_VERSION" in o)[-4:]

    with (workspace / "pyproject.toml").open("a") as file:
        file.write('\n[tool.jaxlib-builder]\npython-version = "3.15"\n')
    assert python() == "3.15"
    (workspace / FILE).write_text('python_version = "3.14"\n[profiles.ci]\npython_version = "3.13"')
    assert python() == "3.14"
    assert python("--profile=ci") == "3.13"
    monkeypatch.setenv("JAXLIB_BUILDER_PROFILE", "ci")
    assert python() == "3.13"
    assert python("--profile=") == "3.14"
    monkeypatch.setenv("JAXLIB_BUILDER_PYTHON_VERSION", "3.12")
    assert python() == "3.12"
    assert python("--python_version=3.11") == "3.11"


def test_each_value_knows_its_source(read, tmp_path):
    text = "jobs = 2\n[profiles.ci]\noffline = true"
    found = read(text, {"profile": "ci", "--wheel-type": "nightly"}, SKIP_CHECKS="1")
    assert found.sources == {
        "jobs": str(tmp_path / FILE),
        "offline": f"{tmp_path / FILE} [profiles.ci]",
        "skip_checks": "JAXLIB_BUILDER_SKIP_CHECKS",
        "wheel_type": "flag",
    }


PLAIN = 'wheels = ["jaxlib", "jax-cuda-plugin"]\npython_version = ["3.12", "3.13"]\njobs = 4\n'


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "schema = 1\n" + PLAIN.replace("python_version", "python-version"),
        "[tool.jaxlib-builder]\n" + PLAIN,
        "[tool.jaxlib_builder]\n" + PLAIN,
        'wheels = "jaxlib, cuda-plugin"\npython_version = "3.12,3.13"\njobs = "4"',
        PLAIN.replace('"3.12", "3.13"', "3.12, 3.13"),
    ],
)
def test_files_as_people_save_them(read, text):
    wheels = ("jaxlib", "jax-cuda-plugin")
    assert read(text) == Settings(wheels=wheels, python_version="3.12,3.13", jobs=4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("python_version = 3.10", ["unquoted 3.10", "number 3.1", '"3.10"']),
        ("python_version = [3.10, 3.11]", ["unquoted 3.10"]),
        ('pyton_version = "3.12"', ["pyton_version", "Did you mean python_version?"]),
        ("[profiles.unused]\nofline = true", ["[profiles.unused]", "Did you mean offline?"]),
        ("[profils.ci]\noffline = true", ["Did you mean profiles?"]),
        ("[tool.jaxlib-bilder]\noffline = true", ["jaxlib-bilder"]),
        ('profile = "ci"', ["--profile"]),
        ("profiles.ci = 1", ["not a table"]),
        ("no_verify = true\nno-verify = false", ["repeats no_verify"]),
        ('offline = "maybe"', ["'maybe'", "true or false"]),
        ("jobs = 0", ["1 or more"]),
        ("jobs = [1]", ["is a list"]),
        ('wheels.jaxlib = "//:x"', ["is a table"]),
        ('wheel_type = "weekly"', ["'weekly'", "nightly"]),
        ('bazel_options = "--copt=-g,--copt=-O1"', ["one option or several"]),
        ('cuda_path = "a\\u0000"', ["NUL"]),
        ("schema = 2", ["schema = 2", "schema = 1"]),
        ("wheels = jaxlib", ["line 1", "quotes"]),
        ("jobs =\u00a04", ["line 1", "NO-BREAK SPACE"]),
        pytest.param("#" * (2 << 20), ["larger than 1 MiB"], id="huge"),
    ],
)
def test_a_mistake_names_its_file_and_cause(run, workspace, text, expected):
    (workspace / FILE).write_text(text)
    done = run("--dry_run")
    assert done.status == 2
    for words in (str(workspace / FILE), *expected):
        assert words in done.err


def test_an_unknown_profile(read):
    with pytest.raises(RefusedError, match="Did you mean nightly"):
        read("[profiles.nightly]", {"profile": "nighty"})


def test_a_misspelt_variable_is_warned_of(run, monkeypatch):
    monkeypatch.setenv("JAXLIB_BUILDER_PYTHON_VERSON", "3.13")
    done = run("--dry_run")
    assert done.status == 0
    assert done.err.count("Did you mean") == 1
    assert "JAXLIB_BUILDER_PYTHON_VERSION?" in done.err


def test_paths_start_from_the_file_or_the_current_folder(read, tmp_path):
    text = 'cuda_path = "cuda"\ndisk_cache = "cache"\ncredential_helper = "a.test=tools/helper"'
    found = read(text, {"rocm_path": "rocm"}, OUTPUT_PATH="~/wheels")
    assert (found.cuda_path, found.disk_cache) == (tmp_path / "cuda", str(tmp_path / "cache"))
    assert found.credential_helper == f"a.test={tmp_path}/tools/helper"
    assert found.rocm_path == Path.cwd() / "rocm"
    assert found.output_path == Path.home().resolve() / "wheels"


def test_empty_values(read):
    text = 'cuda_version = "12.9"\nbazel_options = ["-s"]\nremote_cache = "grpc://a"\njobs = 2'
    empty = {"cuda_version": "", "bazel_options": ("",), "remote_cache": "", "disk_cache": ""}
    expected = Settings(cuda_version="12.9", bazel_options=("-s",), disk_cache="", jobs=2)
    assert read(text, empty, JOBS="") == expected


def test_a_flag_turns_off_what_a_file_turns_on(run, workspace, monkeypatch):
    seen = []
    monkeypatch.setattr("jaxlib_builder.pipeline.build.preflight", lambda _, s, *__: seen.append(s))
    (workspace / FILE).write_text("offline = true\nno_verify = true")
    run("--dry_run")
    run("--dry_run", "--no_offline", "--verify")
    assert [(s.offline, s.no_verify) for s in seen] == [(True, True), (False, False)]


def test_secrets_are_never_shown(read):
    found = read(
        'remote_cache = "https://me:s3cret@a.test"\nbazel_options = ["--bes_header=key=s3cret"]',
        REMOTE_HEADER="Authorization=Bearer s3cret\nOther=s3cret",
    )
    assert found.remote_header == ("Authorization=Bearer s3cret", "Other=s3cret")
    assert "s3cret" not in json.dumps(shown_settings(found))


@settings(max_examples=50, derandomize=True, database=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)))
def test_options_survive_a_variable(options):
    environment = {"JAXLIB_BUILDER_BAZEL_OPTIONS": shlex.join(options)}
    assert Sources.read(None, {}, environment).settings().bazel_options == tuple(options)


def test_repeated_lists_add_up(plan):
    pythons = ("--python_version=3.12", "--python-version", "3.13,cp312")
    gpus = ("--cuda_compute_capabilities=sm_86", "--cuda_compute_capabilities=sm_80")
    made = plan(*pythons, "--wheels=jaxlib", "--wheels=cuda-plugin", *gpus, "--skip_checks")
    assert [each["python"] for each in made["matrix"]] == ["3.12", "3.13"]
    assert {"//plugins:cpu_wheel", "//plugins:cuda_wheel"} <= set(made["commands"][0])
    assert any(option.endswith("=sm_80,sm_86") for option in made["options"])


def test_repeated_accelerators_add_up(run):
    flags = ("--accelerators=CPU", "--accelerators=cuda-13", "--python_version=3.13t")
    flags += ("--only=cp313t",)
    cells = run("release", "--list", "--json", *flags).json["cells"]
    assert [cell["name"] for cell in cells] == ["cpu-py3.13-ft", "cuda13-py3.13-ft"]


def test_a_value_that_a_repeat_drops_is_named(run):
    caches = ("--remote_cache=http://me:secret@127.0.0.1:1", "--remote_cache=")
    done = run("--dry_run", "--jobs=3", "--job", "2", *caches)
    assert "--jobs takes one value: using '2', and dropping '3'." in done.err
    assert "--remote_cache takes one value" in done.err
    assert "secret" not in done.err
    assert "takes one value" not in run("--dry_run", "--jobs=2", "--jobs=2").err


@pytest.mark.parametrize(
    ("name", "spellings", "meant"),
    [
        ("python_version", "cp312 py312 312 Python3.12 cp312-cp312 3_12", "3.12"),
        ("python_version", "3.13t cp313t cp313-cp313t 3.13-FT 3.13ft 3.13-nogil", "3.13-ft"),
        ("python_version", "cp312-cp313", "cp312-cp313"),
        ("python_version", "3.12.4", "3.12.4"),
        ("wheels", "JAX_CUDA_PLUGIN cuda_plugin Jax-Cuda-Plugin", ("jax-cuda-plugin",)),
        ("wheel_type", "Release RELEASE", "release"),
    ],
)
def test_every_source_takes_the_spellings_that_people_use(read, name, spellings, meant):
    for text in spellings.split():
        seen = (read(flags={name: text}), read(**{name.upper(): text}), read(f'{name} = "{text}"'))
        assert {getattr(each, name) for each in seen} == {meant}, text
