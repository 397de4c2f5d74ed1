"""The page, in a real Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from cli_chat.core.turn import Source
from cli_chat.evals.report.comparison import comparison_report
from cli_chat.evals.report.html import to_html
from cli_chat.evals.report.replay import replay_report
from cli_chat.evals.report.run import run_report
from cli_chat.evals.runs.comparison import compare
from cli_chat.evals.runs.differences import Replayed, first_difference
from tests.support.browser import chromium
from tests.support.made_runs import labelled, result, run_of, turn

MARKUP = '</script><!--<script><img src="x.png" onerror="document.title=1"><b>bold</b> & {{ 1 }}'

# The least contrast between any text and what lies behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const brush = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (brush.fillStyle of colours) brush.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...brush.getImageData(0, 0, 1, 1).data]
      .map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) =>
    (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  const hasText = (e) => [...e.childNodes].some((node) => node.data?.trim());
  return Math.min(...[...document.body.querySelectorAll("*")]
    .filter((e) => e.checkVisibility() && hasText(e))
    .map((e) => luminance([getComputedStyle(e).color]) / luminance(behind(e)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a report. Afterwards, it must have asked for nothing else and raised no complaint."""
    path, requests, complaints = tmp_path / "report.html", [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
    }

    def visit(report):
        path.write_text(to_html(report), encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (set(requests), complaints) == ({path.as_uri()}, [])


def price_comparison():
    old, new = (
        turn(response=f"Team costs **{price}** a month.", sources=[Source("pricing", text=price)])
        for price in ("$49", "$59")
    )
    before = run_of(result(n, n != 9, old) for n in range(12))
    after = run_of(result(n, n >= 9, new, reasons=["It lacks $49."] * (n < 9)) for n in range(12))
    return comparison_report(compare(before, after))


def test_items_are_filtered_and_opened_side_by_side(visit):
    page = visit(price_comparison())
    items = page.locator(".item .query")
    expect(page.locator("h1")).to_have_text("9 of 12 tests broke")
    expect(page.locator(".metrics .whisker")).to_have_count(3)
    expect(items).to_have_count(12)

    page.get_by_role("button", name="better 1").click()
    expect(items).to_have_text(["Question 9"])
    page.get_by_role("button", name="retrieval 10").click()
    expect(items).to_have_count(10)
    page.get_by_role("searchbox").fill("QUESTION 11")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")
    page.locator("#narrowed").click()
    expect(items).to_have_text(["Question 11"])
    page.get_by_title("Outcomes: pass → fail").click()
    expect(items).to_have_count(9)

    items.first.click()
    left, right = page.locator(".side").nth(0), page.locator(".side").nth(1)
    expect(page.locator(".opened .diff mark")).to_have_text(["$49", "$59"])
    expect(left.locator(".answer strong")).to_have_text("$49")
    expect(right).to_contain_text("It lacks $49.")
    assert left.bounding_box()["y"] == right.bounding_box()["y"]


def test_it_is_readable_in_light_and_dark_and_on_a_phone(visit):
    page = visit(price_comparison())
    page.locator(".item .query").first.click()
    page.wait_for_selector(".opened")
    backgrounds = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2
    desktop = page.viewport_size
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.evaluate("scrollTo(0, 0)")
    first = page.locator(".broken").first
    expect(first).to_contain_text("Question 0It lacks $49.Team costs $49 $59 a month.")
    expect(page.locator(".broken").nth(2)).to_be_in_viewport(ratio=1)
    page.set_viewport_size(desktop)


def test_markup_stays_text_and_only_web_addresses_are_links(visit):
    urls = ["javascript:void(0)", " JavaScript:void(0)", "data:text/html,x", "https://a.example/"]
    before = turn(
        session_id=MARKUP,
        site_name=MARKUP,
        query=MARKUP,
        response=MARKUP,
        intent=MARKUP,
        model=MARKUP,
        sources=[Source(MARKUP, url, text=MARKUP) for url in urls],
    )
    after = replace(before, response=f"{MARKUP} again")
    page = visit(replay_report([Replayed(before, after, first_difference(before, after))]))
    page.locator(".item .query").click()
    expect(page.locator("h1")).to_have_text("1 of 1 turn changed")
    expect(page.locator(".query, .answer")).to_have_text([MARKUP, MARKUP, f"{MARKUP} again"])
    expect(page.locator("ins")).to_have_text(["again"] * 2)
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_text("bold", exact=True)).to_have_count(0)
    assert page.evaluate("[...document.links].map((link) => link.href)") == urls[-1:] * 2
    policy = page.locator("[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'")


def test_thousands_of_items_and_many_labels_are_drawn_a_part_at_a_time(visit):
    results = (
        labelled(n, "intent", f"intent-{n % 150}", f"intent-{7 if n > 4996 else n % 150}")
        for n in range(5000)
    )
    page = visit(run_report(run_of(results, "intent-classifier")))
    expect(page.get_by_role("status")).to_have_text("Showing 100 of 5,000")
    expect(page.get_by_text("the 16 most confused of 150 labels")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".item")).to_have_count(200)
    page.get_by_title("intent-49 → intent-7").click()
    page.get_by_text("Question 4999", exact=True).click()
    expect(page.locator(".side")).to_contain_text(["intent-49", "intent-7"])
