"""Running the installed commands as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent
OUR_VARIABLES = ("CLI_CHAT_", "OPENAI_", "AZURE_", "ANTHROPIC_", "LANGFUSE_", "IX_", "REDIS_")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The one line that reports the failure."""
        [line] = [line for line in self.err.split("\n") if line.startswith("Error: ")]
        return line


class Shell:
    """A user's shell, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {}

    def environment(self, extra=None):
        return {**os.environ, **self.env, **(extra or {})}

    def start(self, command, *args, env=None, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [BIN / command, *(each if isinstance(each, bytes) else str(each) for each in args)],
            env=self.environment(env),
            **{"cwd": self.folder, **streams, **options},
        )

    def __call__(self, command, *args, code=0, stdin="", **options):
        """Run to the end. The exit code must be `code`, and there is never a traceback."""
        process = self.start(command, *args, stdin=subprocess.PIPE, **options)
        return finish(process, code, stdin)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


def finish(process, code=0, stdin=""):
    try:
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        out, err = process.communicate(data or None, timeout=180)
    finally:
        process.kill()
    result = Result(process.returncode, out.decode(), err.decode())
    assert "Traceback" not in result.err, result.err
    assert code is None or result.code == code, f"exit {result.code}\n{result.out}\n{result.err}"
    return result
