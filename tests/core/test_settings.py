import pytest

from cli_chat.core.errors import CliChatError
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace


def test_the_process_wins_over_the_environments_file_which_wins_over_env(run, monkeypatch):
    run.write(".env", "A=base\nB=base\nC=base")
    run.write(".env.staging", "B=staging\nC=staging")
    monkeypatch.setenv("C", "process")

    assert list(map(Settings.load("staging").get, "ABC")) == ["base", "staging", "process"]


@pytest.mark.parametrize(
    ("environment", "local"), [(None, True), ("test", True), ("production", False)]
)
def test_only_development_and_test_are_local(workspace, environment, local):
    settings = Settings.load(environment)

    assert settings.flag("IX_IS_LOCAL") == local
    assert settings.get("IX_PROMPT_SOURCE") == ("local" if local else None)


def test_an_env_file_as_windows_saves_it(run):
    run.write(".env", '\ufeffA=1\r\n\r\nexport B = "two words" # why\r\nC=\r\n')

    assert list(map(Settings.load().get, "ABC")) == ["1", "two words", None]


def test_an_env_file_in_another_encoding_is_named(run):
    run.write(".env", "A=1".encode("utf-16"))

    with pytest.raises(CliChatError, match=r"\.env is not UTF-8"):
        Settings.load()


def test_the_workspace_is_the_nearest_folder_with_a_site(run, workspace, monkeypatch, tmp_path):
    monkeypatch.chdir(run.write("sites/a/pages/x.md", "").parent)
    assert Workspace.find().root == workspace.sites / "a/pages"

    run.write("sites/a/site.toml", "")
    assert Workspace.find() == workspace

    monkeypatch.setenv("CLI_CHAT_HOME", str(tmp_path))
    assert Workspace.find().root == tmp_path


def test_keys_and_passwords_are_masked(make_settings):
    redact = make_settings(OPENAI_API_KEY="sk-12345678", REDIS_URL="redis://:pass%40word@h").redact

    assert redact(["sk-12345678", {"a": "pass@word pass%40word"}]) == ["***", {"a": "*** ***"}]
