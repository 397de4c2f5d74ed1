"""scripts/ensure-chromium.sh, on a PATH that holds only stand-ins."""

import shutil
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[3] / "scripts" / "ensure-chromium.sh"


def test_it_tries_the_path_then_apt_then_playwright(tmp_path):
    def provide(name, body=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def ensure():
        script, env = tmp_path / "scripts" / SCRIPT.name, {"PATH": str(tmp_path / "bin")}
        done = subprocess.run([script], env=env, capture_output=True, text=True)
        return done.returncode, done.stdout.strip(), done.stderr

    provide(f"scripts/{SCRIPT.name}", SCRIPT.read_text())
    provide("bin/id", "echo 0")
    provide("bin/chromium-browser", "exit 1")
    for tool in ("dirname", "env", "cp"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    code, _, said = ensure()
    assert (code, "set CHROMIUM to its path" in said) == (1, True)

    provide(".venv/bin/playwright", "echo Downloading")
    assert ensure() == (0, "", "Downloading\n")

    provide("bin/apt-get", '[ "$1" = update ] || cp "$PATH/id" "$PATH/chromium"')
    assert ensure()[:2] == (0, f"{tmp_path}/bin/chromium")
    assert ensure() == (0, f"{tmp_path}/bin/chromium", "")
