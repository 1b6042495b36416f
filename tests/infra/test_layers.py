"""The layers hold what Lambda can run, whatever machine builds them."""

import re
import struct
import tomllib
import zipfile
from pathlib import Path

import pytest

from skymarshal.errors import Refused, Unavailable
from skymarshal_infra import bundling

ROOT = Path(__file__).parents[2]
ELF_MACHINES = {"x86_64": 62, "arm64": 183}


def pins(path):
    return {line for line in path.read_text().splitlines() if line[:1].isalnum()}


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0]


def assert_built_for(target, binaries):
    assert binaries
    for name, content in binaries.items():
        assert content[:4] == b"\x7fELF", name
        assert struct.unpack_from("<H", content, 18) == (ELF_MACHINES[target],), name
        assert re.findall(r"\.cpython-(\d+)", name) in ([], ["313"]), name


def test_the_wheels_are_lambdas_and_fit_its_limit():
    layers = [bundling.dependencies_zip("x86_64"), bundling.library_zip("x86_64")]
    bundling.check(layers)
    with zipfile.ZipFile(layers[0]) as archive:
        names = archive.namelist()
        assert_built_for("x86_64", {name: archive.open(name).read(20) for name in names if name.endswith(".so")})
    assert {"python/boto3/__init__.py", "python/numpy/__init__.py", "python/highspy/__init__.py"} <= set(names)
    assert not [name for name in names if name.startswith("python/bin/") or name.endswith("/RECORD")]


def test_another_architecture_gets_its_own_wheels(tmp_path):
    bundling.install([pin for pin in pins(bundling.PINS) if name_of(pin) == "msgspec"], tmp_path, "arm64")
    assert_built_for("arm64", {path.name: path.read_bytes() for path in tmp_path.rglob("*.so")})


def test_the_layer_has_every_dependency_but_the_terminals_at_the_tested_version():
    declared = {
        name_of(line) for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    }
    assert declared - {name_of(pin) for pin in pins(bundling.PINS)} == {"rich", "typer"}
    assert pins(bundling.PINS) <= pins(ROOT / "requirements/dev.txt")


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A library of one module, and an empty cache."""
    name = f"library_{tmp_path.name}"
    (tmp_path / name).mkdir()
    (tmp_path / name / "__init__.py").write_text("ANSWER = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(bundling, "_PACKAGES", (name,))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / name


def test_a_changed_source_gives_a_new_layer_and_the_same_source_the_same_bytes(package):
    first = bundling.library_zip("emulator")
    content = first.read_bytes()
    first.unlink()
    assert bundling.library_zip("emulator").read_bytes() == content

    (package / "__init__.py").write_text("ANSWER = 2")
    changed = bundling.library_zip("emulator")
    assert changed != first
    with zipfile.ZipFile(changed) as archive:
        assert archive.read(f"python/{package.name}/__init__.py") == b"ANSWER = 2"
        assert any(name.endswith(".pyc") for name in archive.namelist())


def test_a_package_outside_the_python_folder_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "layer.zip", "w") as archive:
        archive.writestr("boto3/__init__.py", "")
    with pytest.raises(Refused, match="outside python/"):
        bundling.check([tmp_path / "layer.zip"])


def test_the_size_limit_counts_all_layers_together(package, monkeypatch):
    layer = bundling.library_zip("emulator")
    with zipfile.ZipFile(layer) as archive:
        monkeypatch.setattr(bundling, "LAMBDA_UNZIPPED_LIMIT", sum(entry.file_size for entry in archive.infolist()))
    bundling.check([layer])
    with pytest.raises(Refused, match="Lambda allows"):
        bundling.check([layer, layer])


def test_a_failed_install_says_why_and_caches_nothing(package, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    (tmp_path / "pins.txt").write_text("msgspec==0.23.0")
    monkeypatch.setattr(bundling, "PINS", tmp_path / "pins.txt")
    with pytest.raises(Unavailable, match="msgspec"):
        bundling.dependencies_zip("x86_64")
    assert not list((tmp_path / "cache/skymarshal/layers").iterdir())
