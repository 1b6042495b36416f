"""The emulator's workers also see this environment's packages, which would hide one that the layers lack."""

import ast
import subprocess
import sys
import zipfile

from skymarshal_infra import bundling

IMPORT_ALL = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
for name in sys.argv[2:]:
    pkgutil.resolve_name(name)
"""


def imported_by(path):
    """Everything that the file imports, in functions too, except for type checkers."""
    nodes = [ast.parse(path.read_text())]
    while nodes:
        match node := nodes.pop():
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                continue
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom(level=0):
                yield node.module
        nodes.extend(ast.iter_child_nodes(node))


def test_each_handler_and_all_that_it_might_import_load_from_the_layers_alone(default, tmp_path):
    with zipfile.ZipFile(bundling.library_zip("emulator")) as library:
        library.extractall(tmp_path)
    packages = tmp_path / "python"
    ours = [path for path in packages.rglob("*.py") if "langgraph" not in path.parts]  # its users bring LangGraph
    modules = {name for path in ours for name in imported_by(path)}
    bundling.install(bundling.PINS.read_text().splitlines(), packages, "emulator")
    handlers = {function["Handler"] for function in default.all("AWS::Lambda::Function")}
    assert len(handlers) >= 5

    command = [sys.executable, "-I", "-S", "-c", IMPORT_ALL, packages, *sorted(handlers), *sorted(modules)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
