import pytest

from cli_chat.langfuse import connect


@pytest.fixture
def client(langfuse, make_settings):
    with connect(make_settings(**langfuse.env)) as opened:
        yield opened
