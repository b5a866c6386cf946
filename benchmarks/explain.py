"""Times the reading of a large execution log, and `explain` after it.

The logs are generated, in Bazel's compact form and at the size of a cold XLA build: 30,000 compiles
of 300 arguments each, over 60,000 files in nested sets. The second has another compiler option.
Run it with the Python of a development environment.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard
from google.protobuf.proto import serialize_length_prefixed

from jaxlib_builder.explain.execution_log import message_class
from jaxlib_builder.explain.journal import Journal
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host

CHECKOUT = Path(__file__).resolve().parent.parent
ACTIONS = 30_000
INCLUDES = [b"-Iexternal/library_%d/include" % index for index in range(296)]


def entries(option: bytes) -> Iterator[dict[str, Any]]:
    for index in range(ACTIONS):
        source, header, output, inputs = range(4 * index + 1, 4 * index + 5)
        paths = {source: b"xla/%d.cc", header: b"xla/%d.h", output: b"bazel-out/k8-opt/bin/%d.o"}
        for number, path in paths.items():
            digest = b"%064d" % number + option * (number == output)
            yield {"id": number, "file": {"path": path % index, "digest": {"hash": digest}}}
        earlier = [4 * (index // step) + 4 for step in (2, 3, 5) if index]
        yield {"id": inputs, "input_set": {"input_ids": [source, header], "set_ids": earlier}}
        arguments = [b"clang", option, *INCLUDES, b"-c", paths[source] % index]
        spawn = {"arguments": arguments, "input_set_id": inputs, "outputs": [{"id": output}]}
        yield {"spawn": {**spawn, "mnemonic": b"CppCompile"}}


def write_log(path: Path, option: bytes) -> None:
    with zstandard.open(path, "wb") as log:
        for fields in entries(option):
            serialize_length_prefixed(message_class("ExecLogEntry")(**fields), log)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXLIB_BUILDER_CACHE_DIR"] = scratch
        folder = state_dir_of(CHECKOUT, Host.current())
        folder.mkdir(parents=True)
        for title, option in (("first build", b"-O2"), ("rebuild", b"-O3")):
            write_log(folder / "log", option)
            start, journal = time.perf_counter(), Journal(folder, print)
            journal.note_options([f"--copt={option.decode()}"])
            assert len(journal.read(folder / "log", "compact")) == ACTIONS
            journal.save(succeeded=True)
            print(f"Reading the log of the {title}: {time.perf_counter() - start:.1f} s")
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "jaxlib_builder", "explain"], cwd=CHECKOUT, check=True
        )
        print(f"explain: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
