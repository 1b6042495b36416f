"""With `pytest -n 2 --dist loadgroup`, keeps tests that share something costly in one process, the slowest first."""

import pytest

_OFF_THE_SHARED_STAGE = ("test_local", "test_workflow_machine")
_SLOWEST = ("e2e", "faults", "infra", "browser")


def _group(path):
    """The deployed stage and the synthesized templates are shared by a folder. Other fixtures, by a module."""
    shares = path.parent.name in ("e2e", "infra") and path.stem not in _OFF_THE_SHARED_STAGE
    return path.parent.name if shares else path.stem


def _rank(item):
    folder = item.path.parent.name
    return _group(item.path) != "e2e", _SLOWEST.index(folder) if folder in _SLOWEST else len(_SLOWEST)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=_rank)
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_group(item.path)))
