"""MiniStack for tests. pyproject.toml loads this module as a plugin, so its fixtures need no import."""

import contextlib
import os
from pathlib import Path
from unittest import mock

import pytest

from skymarshal import aws
from skymarshal_cli.local.deploy import QUICK_CDK, deploy
from skymarshal_cli.local.emulator import Emulator, free_port

os.environ.update(QUICK_CDK)


def emulator_app(outdir):
    """An empty CDK app whose layers are built for the emulator."""
    from aws_cdk import App

    return App(outdir=str(outdir), context={"skymarshal:target": "emulator"})


def deploy_app(app, emulator):
    """Deploy a CDK app or a cloud assembly's folder, and return the outputs of all its stacks."""
    return deploy(Path(app if isinstance(app, os.PathLike | str) else app.synth().directory), emulator)


@contextlib.contextmanager
def running_emulator(folder, **options):
    """A bare emulator of your own. The options are `enforce_iam`, and `persist` for `restart()` to keep data."""
    emulator = Emulator(Path(folder), free_port(), **options)
    emulator.start()
    try:
        yield emulator
    finally:
        emulator.stop()


@contextlib.contextmanager
def pointed_at(emulator, **variables):
    """Send this process's AWS calls, and its children's, to the emulator."""
    with mock.patch.dict(os.environ, emulator.environment | variables):
        aws.forget_clients()
        try:
            yield emulator
        finally:
            aws.forget_clients()


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    """The emulator that the whole run shares. Give your stacks names of their own, and do not restart it."""
    with running_emulator(tmp_path_factory.mktemp("emulator")) as shared:
        yield shared


@pytest.fixture
def on_emulator(emulator):
    """The shared emulator, with this test's environment pointed at it."""
    with pointed_at(emulator):
        yield emulator
