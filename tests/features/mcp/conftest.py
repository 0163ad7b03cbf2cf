import pytest

from tests.features.mcp.servers import Plain


@pytest.fixture
def plain(tmp_path):
    return Plain(tmp_path)
