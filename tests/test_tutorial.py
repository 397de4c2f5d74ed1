"""Runs the tutorial's commands, and compares what they print with what it shows."""

import os
import re
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from tests.support.commands import BIN
from tests.support.http import serving

ROOT = Path(__file__).parents[1]


def test_the_tutorial_prints_what_it_shows(run, demo):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    env = run.environment({"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"})
    codes = []
    with serving(partial(SimpleHTTPRequestHandler, directory=ROOT / "examples/bakery")) as site:
        sessions = "".join(re.findall(r"```console\n(.*?)```", tutorial, re.S))
        for step in re.split(
            r"^\$ ", sessions.replace("http://127.0.0.1:8000", site.url), flags=re.M
        )[1:]:
            command, _, shown = step.partition("\n")
            done = subprocess.run(
                command, shell=True, cwd=run.folder, env=env, text=True, capture_output=True
            )
            # The order of the two streams is not kept, so each stretch is looked for alone.
            for stretch in shown.split("..."):
                assert stretch.strip() in done.stdout + done.stderr, command
            codes.append(done.returncode)

    assert [code for code in codes if code] == [2, 2]
