"""Makes the README's pictures from real runs on the site `demo`. Run by `make pictures`."""

import os
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyte

from tests.support.browser import chromium
from tests.support.commands import OUR_VARIABLES, Shell
from tests.support.fixtures_terminal import Terminal

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
DATASET = ROOT / "examples" / "demo" / "e2e.jsonl"
CONVERSATION = ("How much is the Team plan?", "/why")
ROWS, COLUMNS = 60, 92
DIM, GREY = "\x1b[2m", "\x1b[90m"

COLOURS = {
    "default": "e7eaf0",
    "red": "ff8b8b",
    "green": "55d19a",
    "brown": "ecb856",
    "blue": "8aa6ff",
    "magenta": "d5a1ff",
    "cyan": "63d2e0",
    "brightblack": "9ca5b5",
}
WINDOW = (
    "display: inline-block; margin: 0; padding: 20px 24px; border-radius: 10px; "
    "background: #171b23; font: 14px/1.4 Menlo, 'DejaVu Sans Mono', 'Liberation Mono', monospace"
)


def report_picture(shell, browser):
    run = ("cli-eval", "--dataset", DATASET, "--concurrency", 1)
    legacy = shell(*run, "--agentic-system", "legacy", code=None).json["run_id"]
    shell(*run, "--agentic-system", "new", "--baseline", legacy, "--html", "report.html")
    page = browser.new_page(viewport={"width": 1160, "height": 1400})
    page.goto((shell.folder / "report.html").as_uri())
    page.locator(".item > summary").first.click()
    page.wait_for_selector(".opened")
    last = page.locator(".item").nth(1).bounding_box()
    top = {"x": 0, "y": 0, "width": 1160, "height": last["y"] + last["height"]}
    save(page, shell, "report.png", clip=top)


def console_picture(shell, browser):
    console = Terminal(shell, "cli-chat", ["-i", "-s", "demo"], rows=ROWS, columns=COLUMNS)
    for line in CONVERSATION:
        console.ask(line)
    screen = pyte.Screen(COLUMNS, ROWS)
    pyte.Stream(screen).feed(console.raw.replace(DIM, GREY))  # pyte knows no dim
    rows = (screen.buffer[y] for y in range(screen.cursor.y + 1))
    text = "\n".join(markup(row[x] for x in range(COLUMNS)) for row in rows)
    console.leave()
    page = browser.new_page(device_scale_factor=1.25)
    page.set_content(f'<body style="margin: 0"><pre style="{WINDOW}">{text}</pre>')
    save(page, shell, "console.png", clip=page.locator("pre").bounding_box(), omit_background=True)


def markup(cells):
    def style(cell):
        weight = "bold" if cell.bold else "normal"
        return f"color: #{COLOURS.get(cell.fg, cell.fg)}; font-weight: {weight}"

    return "".join(
        f'<span style="{css}">{escape("".join(cell.data for cell in alike))}</span>'
        for css, alike in groupby(cells, style)
    )


def save(page, shell, name, **options):
    text = page.inner_text("body")
    if shown := [path for path in (shell.folder, ROOT, Path.home()) if f"{path}/" in text]:
        raise SystemExit(f"{name} would show the path {shown[0]}.")
    page.screenshot(path=IMAGES / name, full_page=True, **options)


def main():
    for variable in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
        del os.environ[variable]
    with TemporaryDirectory() as folder, chromium() as browser:
        shell = Shell(Path(folder).resolve())
        shell.env = {"XDG_STATE_HOME": folder, "XDG_CONFIG_HOME": folder}
        shell("cli-chat", "-s", "demo", "Hello")  # so that no picture times the first indexing
        report_picture(shell, browser)
        console_picture(shell, browser)


if __name__ == "__main__":
    main()
