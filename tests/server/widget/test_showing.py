"""What the widget shows, and how it is worked."""

import gzip
import json
import os
import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import cli_chat.server
from tests.support.widget import PHONE, QUESTION, links


def test_it_is_under_20_kb_compressed(servers):
    script = httpx.get(f"{servers.url}/widget.js").raise_for_status().content

    assert len(gzip.compress(script)) < 20_000


def test_the_preview_shows_the_line_to_copy_and_the_widget(visit, servers):
    visitor = visit(servers.url)

    line = f'<script src="{servers.url}/widget.js" async></script>'
    expect(visitor.page.locator("main pre")).to_have_text(line)
    expect(visitor.page.locator("h1")).to_have_text("Crumb & <Co>")
    expect(visitor.panel).to_contain_text("Welcome to the bakery.")
    assert visitor.violations() == []


def test_an_origin_that_is_not_allowed_gets_no_bubble_and_is_told_why(tab, servers):
    origin = servers.host_url.replace("127.0.0.1", "localhost")

    with tab.expect_console_message(lambda message: message.type == "warning") as warning:
        tab.goto(origin)

    assert f"allows the origin {origin}" in warning.value.text
    expect(tab.get_by_role("button")).to_have_count(0)


def test_a_conversation_by_keyboard(visit, model):
    visitor = visit(opened=False)
    keyboard = visitor.page.keyboard
    visitor.page.evaluate("window.keys = []; addEventListener('keydown', (e) => keys.push(e.key))")
    model.reply("It costs **$6** [2].")

    visitor.launcher.press("Enter")
    expect(visitor.field).to_be_focused()
    keyboard.type("Rye?")
    keyboard.press("Shift+Enter")
    keyboard.type("A loaf")
    assert visitor.page.evaluate("localStorage.length") == 0  # no conversation has begun
    keyboard.press("Enter")

    expect(visitor.status).to_contain_text("It costs $6")
    assert visitor.questions.inner_text() == "Rye?\nA loaf"  # not in the page's capitals
    expect(visitor.questions).to_have_css("font-size", "15px")
    keyboard.press("Escape")
    expect(visitor.panel).to_be_hidden()
    expect(visitor.launcher).to_be_focused()
    assert visitor.page.evaluate("keys") == ["Enter"]  # the page's shortcuts saw no typing


def test_a_citation_is_a_link_or_else_a_title(visit, model):
    visitor = visit()
    model.reply("It costs $6 [2].")

    page = "https://crumb.example/bread"
    assert links(visitor.ask(QUESTION)) == [["1", page], ["1 Our <i>bread</i>", page]]
    approved = visitor.ask("Do you take cards?")
    expect(approved.get_by_role("list", name="Sources")).to_have_text("1 Approved answer")
    assert links(approved) == []


def test_markdown(visit, model):
    model.reply(
        "## Loaves\n**Rye** or *spelt*, in snake_case_name, 2*3*4, \\*plain\\*\nand `a<b`\n\n"
        "- one\n  - inner\n- two\n\n3. three\n\n4. four\n\n> Said **so**\n\n"
        "```sh\n**kept** <b>\n```\n| A | B |\n|---|--:|\n| 1 | 2 |\n\n---\n"
        "~~old~~ __new__ a__b__c R&amp;D &eacute; &euro;&#x20AC; &lt;b&gt; &no;<br/>end"
    )

    assert visit().ask(QUESTION).locator(".bubble").inner_html() == (
        "<h3>Loaves</h3><p><strong>Rye</strong> or <em>spelt</em>, in snake_case_name, 2*3*4, "
        "*plain*<br>and <code>a&lt;b</code></p>"
        "<ul><li><p>one</p><ul><li><p>inner</p></li></ul></li><li><p>two</p></li></ul>"
        '<ol start="3"><li><p>three</p></li><li><p>four</p></li></ol>'
        "<blockquote><p>Said <strong>so</strong></p></blockquote>"
        "<pre><code>**kept** &lt;b&gt;</code></pre>"
        '<div class="table"><div tabindex="0"><table><tr><th>A</th><th>B</th></tr>'
        "<tr><td>1</td><td>2</td></tr></table></div></div><hr>"
        "<p><del>old</del> <strong>new</strong> a__b__c R&amp;D é €€ &lt;b&gt; &amp;no;<br>end</p>"
    )


def test_text_stays_text_and_only_safe_links_are_links(visit):
    visitor = visit()
    markup = '<img src="/x" onerror="alert(1)"><script>alert(1)</script>'
    response = (
        f"{markup} [a](javascript:alert(1)) [b](data:text/html,x) [c](//crumb.example) "
        "[call](tel:+15550100) ![photo](https://crumb.example/a.png) hi@crumb.example, "
        f"(https://crumb.example/rye_(bread)?a=1).\n\n{'>' * 3000} deep"
    )
    # As an outside bot could send it. The built-in one would drop links that the site lacks.
    turn = {"number": 1, "query": f"{QUESTION} **{markup}**", "response": response}
    turn |= {"answered": True, "sources": [], "buttons": []}
    stream = {"body": f"event: turn\ndata: {json.dumps(turn)}\n\n"}
    stream["headers"] = {"Access-Control-Allow-Origin": "*"}
    visitor.page.route("**/messages", lambda route: route.fulfill(**stream), times=1)

    reply = visitor.ask(turn["query"])

    expect(visitor.questions).to_have_text(f"{QUESTION} **{markup}**")
    expect(reply).to_contain_text(f"{markup} a b c call")
    expect(visitor.panel.locator("img, script")).to_have_count(0)
    assert links(reply) == [
        ["call", "tel:+15550100"],
        ["photo", "https://crumb.example/a.png"],
        ["hi@crumb.example", "mailto:hi@crumb.example"],
        ["crumb.example/rye_(bread)", "https://crumb.example/rye_(bread)?a=1"],
    ]


def test_a_booking_and_a_handoff(visit):
    visitor = visit()

    visitor.button("Book a tasting").click()
    expect(visitor.field).to_have_attribute("autocomplete", "email")
    expect(visitor.questions).to_have_text(["Book a tasting"])
    expect(visitor.button("Book a tasting")).to_have_count(0)
    onward = visitor.ask("ann@example.com").get_by_role("link", name="Continue")
    expect(onward).to_have_attribute(
        "href", "https://crumb.example/tasting?email=ann%40example.com"
    )
    expect(visitor.field).to_have_attribute("autocomplete", "off")

    visitor.button("New conversation").click()
    expect(visitor.replies).to_have_count(0)
    reply = visitor.ask("I want to talk to a person")
    assert links(reply) == [["crumb.example/help", "https://crumb.example/help"]]
    expect(visitor.field).to_have_accessible_name("Your email address, or a question")
    expect(visitor.ask("bob@example.com")).to_contain_text("I've noted bob@example.com")


def test_it_fills_a_phone_and_leaves_the_next_page_free(visit, model):
    model.reply(f"{'x' * 200}\n\n|{' column |' * 12}\n|{'-|' * 12}\n\n```\n{'y' * 200}\n```")
    visitor = visit(size=PHONE)
    visitor.ask(QUESTION)

    expect(visitor.page.locator(".table")).to_have_attribute("data-wide", "Scroll for more columns")
    assert visitor.panel.bounding_box() == {"x": 0, "y": 0, **PHONE}
    assert visitor.panel.evaluate("panel => panel.matches(':modal')")
    assert visitor.page.get_by_role("log").evaluate("log => log.scrollWidth === log.clientWidth")
    assert visitor.violations() == []
    visitor.page.reload()
    visitor.launcher.click()
    expect(visitor.questions).to_have_text([QUESTION])
    expect(visitor.field).not_to_be_focused()
    visitor.page.keyboard.press("Tab")
    expect(visitor.field).to_be_focused()


@pytest.mark.parametrize(
    ("colour", "rgb", "scheme", "surface"),
    [
        ("#fe0", "rgb(255, 238, 0)", "light", "rgb(255, 255, 255)"),
        ("#001040", "rgb(0, 16, 64)", "dark", "rgb(23, 25, 31)"),
    ],
)
def test_any_colour_can_be_read(visit, configure, model, colour, rgb, scheme, surface):
    if scheme == "dark" and os.environ.get("FIREFOX"):
        pytest.skip("Playwright cannot put a stock Firefox into dark mode")
    configure(f'colour = "{colour}"')
    model.reply("See [the bread](https://crumb.example/bread) [2].\n\n> `Rye` is $6.")
    visitor = visit(scheme=scheme)
    visitor.ask(QUESTION)

    expect(visitor.questions).to_have_css("background-color", rgb)
    expect(visitor.panel).to_have_css("background-color", surface)
    assert visitor.violations() == []


def test_it_speaks_the_sites_language(visit, configure):
    configure('language = "fr"')
    visitor = visit()

    expect(visitor.field).to_have_accessible_name("Posez une question")
    expect(visitor.page.locator("[lang=fr]").get_by_role("dialog")).to_be_visible()
    expect(visitor.panel.locator(".bot")).to_contain_text("Crumb & <Co>")
    sources = visitor.ask("Do you take cards?").get_by_role("list", name="Sources")
    expect(sources).to_have_text("1 Réponse validée")


def test_a_phone_number_and_a_call_button_are_links(visit, model):
    visitor = visit()
    model.reply("Ring us on **+1 415 555 2671**.")

    assert links(visitor.ask("How do I ring you?")) == [["+1 415 555 2671", "tel:+14155552671"]]
    call = visitor.page.get_by_role("link", name="Call us")
    expect(call).to_have_attribute("href", "tel:+14155552671")


def test_a_link_can_be_clicked_while_the_reply_streams(visit, slow_reply):
    gate = slow_reply(
        "See [the bread](https://crumb.example/bread) for rye [2].\n\nIt is good. It is",
        " very fresh.\n\nWe bake it. We",
        " sell it.",
    )
    visitor = visit()
    visitor.send(QUESTION)
    reply, mouse = visitor.panel.locator(".bot").last, visitor.page.mouse
    expect(reply.locator("a.cite")).to_have_attribute("href", "https://crumb.example/bread")
    link = reply.get_by_role("link", name="the bread")
    link.evaluate("a => a.onclick = (event) => { event.preventDefault(); window.clicked = true }")

    link.hover()
    mouse.down()
    gate.release()
    expect(reply).to_contain_text("very fresh")
    gate.release()
    visitor.replies.wait_for()
    mouse.up()

    assert visitor.page.evaluate("window.clicked")


def test_no_start_of_a_reply_shows_a_mark(visit, servers):
    reply = (
        "## Loaves\n**Rye**, *spelt*, ***both***, __oat__, _corn_, ~~old~~ and `code` [1, 2].\n\n"
        "- See [our **bread**](https://crumb.example/rye_(dark)) &amp; <https://crumb.example><br>\n"
        "- ![A photo](https://crumb.example/a.png)\n\n1. One\n\n> Said\n\n"
        "| Loaf | Price |\n|---|:-:|\n| Rye | **$6** |\n\n```sh\nbake\n```\nThe end."
    )
    page = visit(opened=False).page
    folder = Path(cli_chat.server.__file__).with_name("static")
    page.route("**/widget/*.js", lambda route: route.fulfill(
        path=folder / route.request.url.partition(servers.url)[2][1:],
        headers={"Access-Control-Allow-Origin": "*", "Content-Type": "text/javascript"},
    ))  # fmt: skip

    shown = page.evaluate(
        """async ([url, reply]) => {
          const { markdown } = await import(`${url}/widget/markdown.js`);
          const { mendPartial } = await import(`${url}/widget/partial.js`);
          const cite = () => document.createElement("sup");
          const show = (text) => markdown(mendPartial(text), { cite }).map((x) => x.textContent);
          return [...reply].map((_, end) => show(reply.slice(0, end + 1)).join(" "));
        }""",
        [servers.url, reply],
    )

    assert [text for text in shown if re.search(r"[#*_~`|<>\[\]()]|&\w|https", text)] == []
    assert shown[-1].startswith("Loaves Rye, spelt, both, oat, corn, old and code.")
    assert shown[-1].endswith("bake The end.")
