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
    run.write(".env", "A=é".encode("cp1252"))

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


def test_a_short_password_is_masked_unless_it_stands_as_an_ordinary_word(make_settings):
    def redact(password, text):
        return make_settings(REDIS_URL=f"redis://:{password}@h").redact(text)

    assert redact("hunter2", "It is hunter2.") == "It is ***."
    assert redact("team", "The team uses redis://:team@h") == "The team uses redis://***h"


@pytest.mark.parametrize(
    "line", ['REDIS_URL="hush', "REDIS_URL: hush", "REDIS_URL:hush", "set REDIS_URL=hush"]
)
def test_a_mistyped_setting_is_named_and_not_shown(run, line):
    run.write(".env", f"A=1\n\n{line}\n")

    with pytest.raises(CliChatError, match=r"\.env: the line for REDIS_URL") as refusal:
        Settings.load()
    assert "hush" not in str(refusal.value)


def test_lines_for_other_programs_are_let_be(run, caplog):
    run.write(".env", "set -a\nREDIS_URL\n# REDIS_URL: later\nA=1\n")

    assert Settings.load().get("A") == "1"
    assert not caplog.records


def test_variables_are_filled_in_up_to_the_limit(run, monkeypatch):
    monkeypatch.setenv("B", "process")
    run.write(".env", "A=1\nB=file\nC=${A} ${B} ${ABSENT:-default}")
    assert Settings.load().get("C") == "1 process default"

    run.write(".env", "A=1\n" + "A=${A}${A}\n" * 25)
    with pytest.raises(CliChatError, match="too large"):
        Settings.load()
