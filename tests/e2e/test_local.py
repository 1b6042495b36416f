"""`skymarshal local`, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from skymarshal_cli.local.emulator import free_port, port_in_use


@pytest.fixture
def shell(tmp_path):
    def run(script, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path} | variables
        return subprocess.run(["/bin/sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)

    yield run
    run("skymarshal local down")


def test_up_env_and_down(shell):
    port = free_port()
    first = shell(f"skymarshal local up --port {port} --json")
    assert first.returncode == 0, first.stderr
    assert json.loads(first.stdout)["outputs"]["EventBusName"] == "SkyMarshal-dev"
    assert shell('eval "$(skymarshal local env)" && skymarshal threads --json').stdout.strip() == "[]"

    again = shell("skymarshal local up --json")
    assert (again.stdout, again.stderr) == (first.stdout, ""), "nothing changed, so nothing is built"
    assert f"already runs on port {port}" in shell(f"skymarshal local up --port {free_port()}").stderr

    assert shell("skymarshal local down").returncode == 0
    assert not port_in_use(port)
    gone = shell("skymarshal local env")
    assert (gone.returncode, gone.stdout) == (1, "")
    assert "skymarshal local up" in gone.stderr


def test_without_node_it_says_so(shell):
    result = shell("skymarshal local up", PATH=str(Path(sys.executable).parent))
    assert result.returncode == 1
    assert "Node.js" in result.stderr
    assert "Traceback" not in result.stderr
