"""A lock as f5875aa wrote it."""

import shutil
from pathlib import Path

RELEASED = Path(__file__).parent / "f5875aa" / "lock"


def test_it_keeps_its_known_failures_and_loses_its_questions_when_renewed(call, run, workspace):
    shutil.copytree(RELEASED, run.folder, dirs_exist_ok=True)
    run.write("sites/s/site.toml", 'bot = "python:locked_bot:answer"')
    run.write("sites/s/locked_bot.py", 'def answer(message):\n    return "It costs $49."')
    command = "cli-eval", "--dataset", "tests.csv", "-s", "s", "--lock", "tests.lock"

    assert call(*command).json["lock"]["known_failures"] == ["known", "worded"]
    call(*command, "--item", "known", "--update-lock")

    renewed = Path("tests.lock").read_text()
    assert '"right": {"status": "pass"}' in renewed
    assert "Lovelace" not in renewed
