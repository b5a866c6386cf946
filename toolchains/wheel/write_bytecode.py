"""Compiles Python files into one zip for imports: `write_bytecode.py RECIPE OUTPUT`.

The recipe has the path of each file, by the name that it is imported under.
"""

import importlib.util
import json
import marshal
import sys
import zipfile
from pathlib import Path

# A .pyc file's header that asks for no comparison with a source.
_UNCHECKED = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[2], "w") as archive:
        for name, path in json.loads(Path(sys.argv[1]).read_bytes()).items():
            code = compile(Path(path).read_bytes(), name, "exec")
            archive.writestr(zipfile.ZipInfo(f"{name}c"), _UNCHECKED + marshal.dumps(code))
