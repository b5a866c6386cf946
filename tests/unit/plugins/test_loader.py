"""What the loader registers and refuses, with stand-ins for JAX and the kernels' library."""

import importlib.util
import itertools
import json
import sys
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet

from support import CHECKOUT
from support.projects import write_files

INSTANTIATE, PREPARE = 0, 1
COUNT = ("count", "cpu", "run")
START = ("count", "cpu", INSTANTIATE, "start", 8)


@pytest.fixture
def registered():
    return {}


@pytest.fixture
def load(registered, monkeypatch, tmp_path):
    """Imports a package `k` beside a jaxlib whose own registration raises `answer`."""

    def load(handlers=(COUNT,), stages=(), built=(0, 3), jaxlib="0.12.2", answer=None):
        def offer(*_):
            if answer:
                raise answer

        def register(name, handler, platform):
            registered[name, platform] = handler

        version = SimpleNamespace(__version__=jaxlib, __file__=str(tmp_path / "version.py"))
        modules = {
            "jax": SimpleNamespace(ffi=SimpleNamespace(register_ffi_target=register)),
            "jaxlib": SimpleNamespace(version=version),
            "jaxlib.version": version,
            "jaxlib.xla_client": SimpleNamespace(
                _xla=SimpleNamespace(register_custom_call_target=offer)
            ),
            "k._kernels": SimpleNamespace(
                __file__=str(tmp_path / "k" / "_kernels.py"),
                ffi_version=built,
                handlers=lambda: handlers,
                stages=lambda: stages,
                libraries=dict,
            ),
        }
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        path = CHECKOUT / "plugins" / "runtime" / "_loader.py"
        spec = importlib.util.spec_from_file_location("k._loader", path)
        loader = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loader)
        loader.register_handlers("1")
        return loader

    return load


@pytest.mark.parametrize(
    ("of_jax", "first"), [("cuda12", "rocm10"), ("rocm7", "rocm7"), ("rocm60", "rocm6")]
)
def test_the_plugin_that_suits_jax_or_else_the_newest_is_first(load, monkeypatch, of_jax, first):
    loader = load()
    plugins = [SimpleNamespace(name=name) for name in ("rocm6", "rocm10", "rocm7")]
    metadata = SimpleNamespace(
        EntryPoint=SimpleNamespace,
        entry_points=lambda group: plugins,
        distributions=lambda name: [name] * (name == f"jax-{of_jax}-plugin"),
    )
    monkeypatch.setattr(loader, "importlib", SimpleNamespace(metadata=metadata))
    assert loader._plugins()[0].name == first


def test_stages_join_the_handler_of_their_kernel_and_platform(load, registered):
    load([COUNT, ("count", "CUDA", "launch")], [START, ("count", "cpu", PREPARE, "ready", 0)])
    assert registered == {
        ("k.count", "cpu"): {"instantiate": "start", "prepare": "ready", "execute": "run"},
        ("k.count", "CUDA"): "launch",
    }


@pytest.mark.parametrize(
    ("handlers", "stages", "message"),
    [
        ([("count", "CUDA", "run")], [START], "instantiate stage but no handler for the cpu"),
        ([COUNT], [START, START], "two instantiate stages for the cpu kernel count"),
        (
            [COUNT, ("count", "CUDA", "launch")],
            [START, ("count", "CUDA", *START[2:])],
            "on both cpu and CUDA. Give each platform a type",
        ),
    ],
)
def test_stages_that_do_not_fit_are_refused(load, registered, handlers, stages, message):
    with pytest.raises(ImportError, match=message):
        load(handlers, stages)
    assert registered == {}


@pytest.mark.parametrize("jaxlib", ["0.9.1", "0.9.2", "0.9.2.dev20260301"])
def test_an_older_state_is_kept_from_a_jaxlib_that_it_would_crash(load, registered, jaxlib):
    with pytest.raises(ImportError, match=r"would crash .* 0\.10\.0 or later, .*jaxlib>=0\.9\.1"):
        load(stages=[START], built=(0, 2), jaxlib=jaxlib)
    assert registered == {}


@pytest.mark.parametrize(
    ("built", "jaxlib", "state"),
    [((0, 2), "0.9.0.1", 8), ((0, 2), "0.10.0", 8), ((0, 3), "0.9.1", 8), ((0, 2), "0.9.1", 0)],
)
def test_other_stages_are_registered(load, registered, built, jaxlib, state):
    load(stages=[(*START[:4], state)], built=built, jaxlib=jaxlib)
    assert registered["k.count", "cpu"]["instantiate"] == "start"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("Minimum supported API version is (0.4).", "needs 0.4 or later"),
        ("Wrong API version", "does not accept it"),
    ],
)
def test_too_old_an_ffi_is_refused_with_what_to_rebuild_with(load, registered, answer, reason):
    with pytest.raises(ImportError, match=f"version 0.3 of XLA's FFI, but .* {reason}") as error:
        load(jaxlib="0.14.0.dev1", answer=RuntimeError(answer))
    assert "jaxlib>=0.14.0 in its dependencies" in str(error.value)
    assert 'oldest_jaxlib = "0.14.0" in [tool.jaxlib-builder.workspace]' in str(error.value)
    assert registered == {}


@pytest.mark.parametrize(
    "answer", [TypeError(), AttributeError(), RuntimeError("No such platform")]
)
def test_a_jaxlib_that_cannot_be_asked_gets_the_handlers(load, registered, answer):
    load(answer=answer)
    assert registered == {("k.count", "cpu"): "run"}


@pytest.mark.parametrize(
    ("major", "minor", "message"),
    [(0, 2, "has version 0.2. Upgrade jax"), (1, 0, "needs 1.0 or later. Install an older jax")],
)
def test_jaxlibs_header_rules_a_handler_out_before_xla_calls_it(
    load, tmp_path, major, minor, message
):
    header = tmp_path / "include" / "xla" / "ffi" / "api" / "c_api.h"
    header.parent.mkdir(parents=True)
    header.write_text(f"#define XLA_FFI_API_MAJOR {major}\n#define XLA_FFI_API_MINOR {minor}\n")
    with pytest.raises(ImportError, match=message):
        load(answer=AssertionError("XLA was asked."))


@pytest.fixture
def loads_plugin(load, registered, monkeypatch, tmp_path, recwarn):
    """Installs `k` and a plugin, each as a version and its sources. Tells if the plugin is used."""

    def loads_plugin(base, plugin, runtime="_kernels.py"):
        for name, (version, sources) in {"k": base, "k_cuda12": plugin}.items():
            files = {f"{name}-0.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n"}
            if sources is not None:
                files[f"{name}/_sources.json"] = json.dumps(sources)
            write_files(tmp_path, files)
        entry_point = "[k.plugins]\ncuda12 = k_cuda12\n"
        (tmp_path / "k_cuda12-0.dist-info" / "entry_points.txt").write_text(entry_point)
        kernels = SimpleNamespace(
            __file__=str(tmp_path / "k_cuda12" / runtime),
            ffi_version=(0, 3),
            handlers=lambda: [("count", "CUDA", "launch")],
            stages=list,
            libraries=dict,
        )
        monkeypatch.setitem(sys.modules, "k_cuda12._kernels", kernels)
        monkeypatch.syspath_prepend(tmp_path)
        registered.clear()
        load()
        return ("k.count", "CUDA") in registered

    return loads_plugin


def test_a_plugin_is_loaded_exactly_when_pip_would_install_it(loads_plugin):
    versions = ["1", "1.0.0", "1.0+mine", "1+mine", "1+mine.0", "1.0rc1", "1rc1", "1.0.1", "10"]
    versions += ["1.0.dev0", "1.dev0+a", "1.0.post0", "1!1.0"]
    for base, plugin in itertools.product(versions, repeat=2):
        for_pip = SpecifierSet(f"=={plugin}").contains(base, prereleases=True)
        assert loads_plugin((base, None), (plugin, None)) == for_pip, (base, plugin)


def test_a_plugin_from_other_shared_sources_is_skipped(loads_plugin, recwarn):
    base = ("1", {"shared.h": "new", "cpu.cc": "a"})
    assert loads_plugin(base, ("1", None))
    assert loads_plugin(base, ("1", {"shared.h": "new", "gpu.cu": "b"}))
    assert not loads_plugin(base, ("1", {"shared.h": "old"}))
    assert "different versions of shared.h" in str(recwarn.pop(RuntimeWarning).message)


def test_a_plugin_whose_runtime_is_an_extension_module_is_skipped(loads_plugin, recwarn):
    assert not loads_plugin(("1", None), ("1", None), "_kernels.cpython-311-x86_64-linux-gnu.so")
    assert "another runtime" in str(recwarn.pop(RuntimeWarning).message)
