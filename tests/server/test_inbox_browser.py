"""`cli-site inbox` and the report's file, in a real Chromium."""

import re

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.weeks import answered

expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="alert(1)"> **bold** [link](https://elsewhere.example) ' + "w" * 90
REPLY = "# Rye\n\n![](https://elsewhere.example/a.png) [run](javascript:alert(1)) <b>x</b> [1]"
PHONE = {"width": 340, "height": 700}


@pytest.fixture
def address(cafe, run):
    with run.start("cli-site", "inbox", "cafe") as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


@pytest.fixture
def page(address):
    """The inbox, logged in. It may request no other origin, and break no policy."""
    origin, faults = address.partition("/inbox")[0], []

    def refuse_others(route):
        if route.request.url.startswith((f"{origin}/", "file:")):
            return route.continue_()
        faults.append(route.request.url)
        return route.abort()

    with chromium() as browser:
        page = browser.new_context().new_page()
        page.set_default_timeout(90_000)
        page.route("**/*", refuse_others)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(address)
        yield page
    assert faults == []


def check(page):
    """The page passes axe, light on a desktop and dark on a phone, where it fits."""
    for scheme, size in (("light", {"width": 1280, "height": 800}), ("dark", PHONE)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        found = Axe().run(page).response["violations"]
        assert [(rule["id"], rule["nodes"][0]["html"]) for rule in found] == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 24)"
    assert page.locator("img, script, main [href^=javascript]").count() == 0


def tab_to(page, name):
    """Reach a control by the Tab key alone."""
    focused = "(document.activeElement.labels?.[0] ?? document.activeElement).innerText"
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate(focused).strip().startswith(name):
            return
    pytest.fail(f"Tab never reaches {name!r} on {page.url}.")


def press(page, name):
    tab_to(page, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_an_owner_answers_a_question_by_keyboard(cafe, address, page):
    assert "token" not in page.url
    assert page.evaluate("document.cookie") == ""
    expect(page.get_by_text("Nobody wrote to the assistant")).to_be_visible()
    check(page)
    for question in (
        "Is there parking?",
        "Is there parking?",
        "Do you have parking for customers?",
    ):
        cafe.visit(question)
    cafe.visit(answered("Is there parking nearby", response="We close at 4 pm. [1]"))

    press(page, "To review")
    check(page)
    press(page, "Is there parking?")
    check(page)
    tab_to(page, "Answer ")
    page.keyboard.type("There is **free** parking nearby.")
    press(page, "See what it changes")
    expect(page.get_by_text("Another reply for 1 other recent question")).to_be_visible()
    check(page)
    assert "free" not in cafe.files()
    tab_to(page, "Is there parking nearby")
    page.keyboard.press("Space")
    press(page, "Keep it")

    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "not_for:\n- Is there parking nearby" in cafe.files()
    assert "**free**" in (cafe.folder / "tests.jsonl").read_text()
    press(page, "Answers")
    check(page)
    press(page, "Try the bot")
    page.get_by_label("Your message").fill("do you have parking for customers")
    page.keyboard.press("Enter")
    expect(page.locator(".bot strong")).to_have_text("free")
    check(page)

    guess = httpx.get(re.sub("=.*", "=guess", address), verify=False)
    assert (guess.status_code, "Crumb" in guess.text) == (401, False)
    assert httpx.get(address, headers={"Host": "a.example"}, verify=False).status_code == 400


def test_a_visitors_markup_stays_text_on_every_page(cafe, run, call, page):
    cafe.visit(answered(MARKUP, response=REPLY), rating="down")
    call("cli-chat", f"Please call me back, I am at a@corp.example. {MARKUP}", "-s", "cafe")
    call("cli-site", "report", "cafe", "--html", "week.html")
    base = page.url

    for name in ("", "leads?tests=1", "conversations?q=bold"):
        page.goto(base + name)
        expect(page.locator("main")).to_contain_text(MARKUP[:60])
        check(page)
    page.locator(".whole").click()
    expect(page.locator(".visitor")).to_contain_text(MARKUP)
    expect(page.locator(".bot")).to_contain_text("<b>x</b>")
    check(page)
    page.goto((run.folder / "week.html").as_uri())
    expect(page.locator(".fixes")).to_contain_text(MARKUP[:60])
    check(page)
