"""Makes the README's pictures from real runs on the site `demo`. Run by `make pictures`."""

import os
import shutil
from base64 import b64encode
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyte

from cli_chat import Chatbot
from scripts.made_up_weeks import demo_subjects, make_up_weeks
from tests.support.browser import chromium
from tests.support.commands import OUR_VARIABLES, Shell
from tests.support.fixtures_terminal import Terminal

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
DATASET = ROOT / "examples" / "demo" / "e2e.jsonl"
CONVERSATION = ("How much is the Team plan?", "/why")
VISITS = (  # how the page is seen, and what its visitor says
    ({"color_scheme": "light"}, ["Which integrations do you have?"]),
    ({"color_scheme": "dark"}, ["Can I book a demo?", "ann@example.com"]),
    ({"viewport": {"width": 360, "height": 600}, "is_mobile": True}, ["Is there a free trial?"]),
)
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
    run = ("cli-eval", "--dataset", DATASET, "--concurrency", 1, "--threshold", 0)
    before = shell(*run).json["run_id"]
    page_file = shell.folder / "sites/demo/pages/pricing.md"
    shell("cli-site", "init", "demo", "--from", "demo")
    page_file.write_text(page_file.read_text().replace("$49", "$59").replace("14 days", "7 days"))
    shell(*run, "--baseline", before, "--html", "report.html", code=2)
    shutil.rmtree(shell.folder / "sites")  # the other pictures show the packaged demo
    page = browser.new_page(viewport={"width": 1160, "height": 1400})
    page.goto((shell.folder / "report.html").as_uri())
    last = page.locator(".metrics").bounding_box()
    top = {"x": 0, "y": 0, "width": 1160, "height": last["y"] + last["height"] + 24}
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


def widget_picture(shell, browser):
    with shell.start("cli-site", "serve", "demo", "--port", 0) as server:
        try:
            url = server.stdout.readline().decode().strip()
            shots = [widget_screenshot(browser, url, *visit) for visit in VISITS]
        finally:
            server.terminate()
    frame = "height: 600px; margin: 20px 14px; border-radius: 18px; box-shadow: 0 0 0 1px #8886"
    images = "".join(f'<img style="{frame}" src="data:image/png;base64,{each}">' for each in shots)
    page = browser.new_page(device_scale_factor=1.5)
    page.set_content(f'<body style="margin: 0"><div style="display: inline-flex">{images}</div>')
    save(page, shell, "widget.png", clip=page.locator("div").bounding_box(), omit_background=True)


def widget_screenshot(browser, url, options, messages):
    desktop = {"viewport": {"width": 1200, "height": 640}, "device_scale_factor": 1.5}
    page = browser.new_page(**desktop | options, reduced_motion="reduce")
    page.goto(url)
    page.get_by_label("Open the chat").click()
    for number, text in enumerate(messages):
        page.get_by_role("textbox").fill(text)
        page.keyboard.press("Enter")
        page.locator(".thumbs").nth(number).wait_for()
    page.get_by_role("textbox").blur()
    return b64encode(page.get_by_role("dialog").screenshot()).decode()


def inbox_picture(shell, browser):
    shell("cli-site", "init", "shop", "--from", "demo")
    with Chatbot("shop", workspace=shell.folder) as chatbot:
        make_up_weeks(chatbot, demo_subjects(), 2_000)
    phone = {"viewport": {"width": 360, "height": 720}, "color_scheme": "dark"}
    views = {"Report": {"viewport": {"width": 1180, "height": 720}}, "To review": phone}
    shots = []
    with shell.start("cli-site", "inbox", "shop") as server:
        try:
            url = server.stdout.readline().decode().strip()
            for name, options in views.items():
                page = browser.new_page(**options, device_scale_factor=1.25)
                page.goto(url)
                with page.expect_navigation():
                    page.get_by_role("link", name=name).press("Enter")
                shots.append(b64encode(page.screenshot()).decode())
        finally:
            server.terminate()
    frame = "height: 720px; margin: 8px; border-radius: 12px; box-shadow: 0 0 0 1px #8886"
    images = "".join(f'<img style="{frame}" src="data:image/png;base64,{each}">' for each in shots)
    page = browser.new_page(viewport={"width": 1600, "height": 740}, device_scale_factor=1.25)
    page.set_content(f'<body style="margin: 0"><div style="display: inline-flex">{images}</div>')
    save(page, shell, "inbox.png", clip=page.locator("div").bounding_box(), omit_background=True)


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
        widget_picture(shell, browser)
        inbox_picture(shell, browser)


if __name__ == "__main__":
    main()
