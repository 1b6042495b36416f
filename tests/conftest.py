"""Keeps every test away from real AWS and from the user's own data."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

for name in [name for name in os.environ if name.startswith(("AWS_", "CHECKPOINT_", "BEDROCK_", "KNOWLEDGE_BASE_"))]:
    del os.environ[name]

os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # nothing listens here; fixtures that start a server replace it
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    CDK_DISABLE_CLI_TELEMETRY="true",
    CDK_DISABLE_VERSION_CHECK="1",
    CDK_NOTICES="false",
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty SKYMARSHAL_HOME for each test."""
    monkeypatch.setenv("SKYMARSHAL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets (`bts/`, `roadef2009/`), which the project does not ship."""
    folder = Path(os.environ.get("SKYMARSHAL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no public data at {folder}: set SKYMARSHAL_TEST_DATA")
    return folder.resolve()
