"""The widget across pages, tabs, slow replies and failures."""

import json

from playwright.sync_api import expect

from tests.support.waiting import wait_until
from tests.support.widget import QUESTION, links, stored_queries


def test_the_conversation_its_rating_and_a_draft_survive_a_reload(visit):
    visitor = visit()
    visitor.ask("Do you take cards?")
    visitor.page.route("**/rating", lambda route: route.abort(), times=1)
    visitor.button("Helpful").click()
    expect(visitor.replies).to_contain_text(["Something went wrong."])
    expect(visitor.button("Helpful")).to_have_attribute("aria-pressed", "false")
    visitor.button("Helpful").click()
    expect(visitor.status).to_have_text("Thank you for your feedback.")
    with visitor.page.expect_response("**/turns/1/rating") as rated:
        visitor.button("Not helpful").click()
    assert rated.value.status == 204
    expect(visitor.button("Not helpful")).to_have_attribute("aria-pressed", "true")
    visitor.field.fill("And cheq")

    visitor.page.reload()

    expect(visitor.replies).to_contain_text(["Yes, all of them."])
    expect(visitor.button("Not helpful")).to_have_attribute("aria-pressed", "true")
    expect(visitor.button("Helpful")).to_have_attribute("aria-pressed", "false")
    expect(visitor.field).to_have_value("And cheq")
    expect(visitor.field).not_to_be_focused()
    with visitor.page.expect_response("**/turns/1/rating") as taken_back:
        visitor.button("Not helpful").click()
    assert (taken_back.value.status, taken_back.value.request.method) == (204, "DELETE")
    expect(visitor.button("Not helpful")).to_have_attribute("aria-pressed", "false")


def test_tabs_share_a_conversation(visit):
    first = visit()
    second = visit(page=first.page.context.new_page(), opened=False)
    first.ask("Hello")

    second.launcher.click()
    expect(second.questions).to_have_text(["Hello"])
    second.ask("Thanks")
    expect(first.questions).to_have_text(["Hello", "Thanks"])
    first.button("Helpful").first.click()
    expect(second.button("Helpful").first).to_have_attribute("aria-pressed", "true")

    first.button("New conversation").click()
    expect(second.questions).to_have_count(0)
    first.button("Undo").click()
    for visitor in (first, second):
        expect(visitor.questions).to_have_text(["Hello", "Thanks"])
        expect(visitor.button("Helpful").first).to_have_attribute("aria-pressed", "true")


def test_a_reply_streams_and_survives_a_move_to_another_page(visit, servers, model, slow_reply):
    gate = slow_reply("We bake **rye** daily.\n\nA loaf of it ", "costs $6 [2].")
    visitor = visit()
    visitor.send(QUESTION)
    expect(visitor.panel.locator(".bot").last.locator("strong")).to_have_text("rye")

    with visitor.page.expect_request("**/messages"):
        visitor.page.get_by_text("Another page").click()
    expect(visitor.questions).to_have_text([QUESTION])
    gate.release()

    expect(visitor.replies).to_contain_text(["costs $6"])
    assert (stored_queries(servers, visitor), len(model.requests)) == ([QUESTION], 1)


def test_a_slow_reply_can_be_stopped_and_blocks_no_other_message(visit, servers, model, slow_reply):
    slow_reply("", "Never shown.")
    visitor = visit()
    visitor.send(QUESTION)
    wait_until(lambda: model.requests)
    visitor.send("Do you take cards?")
    expect(visitor.questions).to_have_text([QUESTION, "Do you take cards?"])

    visitor.button("Stop").click()

    expect(visitor.replies).to_contain_text(["Yes, all of them."])
    expect(visitor.panel).to_contain_text("You stopped this answer.")
    expect(visitor.button("Stop")).to_be_hidden()
    visitor.button("Try again").click()
    expect(visitor.replies).to_contain_text(["Yes, all of them.", "A scripted reply"])
    assert stored_queries(servers, visitor) == ["Do you take cards?", QUESTION]


def test_a_failed_question_stays_and_is_sent_only_when_asked(visit, servers):
    visitor = visit()
    visitor.ask("Hello")
    visitor.page.route("**/messages", lambda route: route.abort(), times=1)
    visitor.send(QUESTION)
    contact = visitor.panel.locator(".contact")
    contact.wait_for()
    assert links(contact) == [["crumb.example/help", "https://crumb.example/help"]]
    assert visitor.violations() == []

    visitor.ask("Thanks")
    visitor.page.reload()

    expect(visitor.questions).to_have_text(["Hello", QUESTION, "Thanks"])
    visitor.ask("Goodbye")
    assert stored_queries(servers, visitor) == ["Hello", "Thanks", "Goodbye"]
    visitor.button("Try again").click()
    expect(visitor.replies).to_have_count(4)
    expect(visitor.questions).to_have_text(["Hello", "Thanks", "Goodbye", QUESTION])


def test_a_message_never_enters_another_tabs_new_conversation(visit, servers, model, slow_reply):
    slow_reply("", "Never shown.")
    first = visit()
    second = visit(page=first.page.context.new_page())
    second.send(QUESTION)
    wait_until(lambda: model.requests)

    first.page.wait_for_function("() => localStorage.length")
    first.button("New conversation").click()
    expect(first.replies).to_have_count(0)
    first.ask("Hello")
    second.page.reload()
    expect(second.questions).to_have_text(["Hello"])
    second.ask("Thanks")

    assert stored_queries(servers, first) == ["Hello", "Thanks"]


def test_an_unanswered_question_offers_a_contact(visit, model):
    model.reply("[unknown] I could not find that.")
    visitor = visit()

    visitor.ask("Is the rye loaf organic?")

    expect(visitor.panel.locator("a[href='https://crumb.example/help']")).to_have_count(1)


def test_a_retry_after_a_lost_reply_stores_the_message_once(visit, servers, model):
    def lose_reply(route):
        """Gives the body again, since Firefox does not report it."""
        route.fetch(post_data=json.dumps({"text": QUESTION}, separators=(",", ":")))
        route.abort()

    visitor = visit()
    visitor.page.route("**/messages", lose_reply, times=1)
    visitor.send(QUESTION)
    expect(visitor.status).to_have_text("Something went wrong.")

    visitor.button("Try again").click()

    expect(visitor.replies).to_contain_text(["A scripted reply"])
    assert (stored_queries(servers, visitor), len(model.requests)) == ([QUESTION], 1)


def test_too_fast_waits_as_long_as_the_server_says(visit):
    def refuse(route):
        """With the server's own CORS headers, which must let the page read Retry-After."""
        real = route.fetch(post_data="{}")
        route.fulfill(response=real, status=429, headers={**real.headers, "retry-after": "600"})

    visitor = visit()
    visitor.page.evaluate("() => { setTimeout = (end, ms) => (window.lastTimer = { end, ms }) }")
    visitor.page.route("**/messages", refuse, times=1)
    visitor.send("Hello")
    expect(visitor.status).to_contain_text("Too many messages")
    expect(visitor.button("Try again")).to_be_disabled()

    assert visitor.page.evaluate("lastTimer.end(), lastTimer.ms") > 540_000
    visitor.button("Try again").click()

    expect(visitor.replies).to_have_count(1)


def test_a_message_that_is_too_long_is_given_back(visit):
    visitor, text = visit(), "rye " * 5000 + "?"

    visitor.field.evaluate("(field, text) => { field.value = text }", text)
    visitor.field.press("Enter")

    expect(visitor.status).to_contain_text("too long")
    expect(visitor.field).to_have_value(text)


def test_an_erased_conversation_gives_way_to_a_new_one(visit, servers):
    visitor = visit()
    visitor.ask("Hello")
    servers.shell("cli-session", "delete", "--all", "--yes")

    visitor.send("Do you take cards?")

    expect(visitor.replies).to_contain_text(["Yes, all of them."])
    expect(visitor.panel).to_contain_text("The last conversation has ended.")
    assert stored_queries(servers, visitor) == ["Do you take cards?"]


def test_it_works_with_storage_blocked(visit, tab):
    page = tab.context.new_page()
    page.add_init_script(
        """for (const area of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, area, { get() { throw new Error("blocked"); } });"""
    )
    visitor = visit(page=page)

    visitor.ask("Hello")
    visitor.ask("Thanks")

    expect(visitor.questions).to_have_text(["Hello", "Thanks"])
