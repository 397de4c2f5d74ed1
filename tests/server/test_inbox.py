"""The inbox over HTTP: who gets in, and what a form may change."""

import csv
import html
import re

import httpx
import pytest

from cli_chat.core import limits
from tests.support.fixtures_visitors import Visitor
from tests.support.weeks import answered, said

KEY = "a-long-key-for-the-owner"
PAGES = ["", "report.html", "review", "conversations", "leads", "leads.csv", "answers", "try"]


class Owner:
    def __init__(self, client, key=KEY, prefix=""):
        self.client, self.base = client, f"{prefix}/inbox/"
        self.login = client.post(f"{self.base}login", data={"key": key})
        self.token = self.field("form_token", self.get("answers"))

    def get(self, page, /, **params):
        return self.client.get(self.base + page, params=params)

    def post(self, page, headers=None, **data):
        data = {"form_token": self.token, **data}
        return self.client.post(self.base + page, data=data, headers=headers)

    @staticmethod
    def field(name, response):
        return html.unescape(re.search(f'name="{name}" value="(.*?)"', response.text)[1])


@pytest.fixture
def client(cafe, served):
    return served({"CLI_CHAT_OWNER_KEY": KEY}, site="cafe", origins=["https://www.example.com"])


def stranger(client):
    return httpx.Client(base_url=client.base_url, verify=False)


def test_without_a_key_there_is_no_inbox(served):
    client = served()

    assert {client.get(path).status_code for path in ("/inbox", "/inbox/leads")} == {404}
    assert client.post("/inbox/login", data={"key": ""}).status_code == 404


def test_a_stranger_or_a_visitor_gets_only_the_form(cafe, client):
    visitor = Visitor(client)
    visitor.say("Do you sell zeppelins?")
    token, form = visitor.opening["id"], client.get("/inbox")
    with stranger(client) as other:
        [name] = Owner(other).login.cookies
    headers = {"Cookie": f"{name}={token}", "Authorization": f"Bearer {token}"}

    assert (form.status_code, 'action="inbox/login"' in form.text) == (200, True)
    assert "Crumb" not in form.text
    for page in PAGES:
        shown = client.get(f"/inbox/{page}", params={"token": KEY}, headers=headers)
        assert shown.text == form.text.replace("inbox/login", "./login")
    assert client.post("/inbox/login", data={"key": token}).status_code == 401
    assert client.post("/inbox/answer", data={"action": "keep"}).status_code == 401


def test_the_cookie_is_guarded_and_ends_with_a_log_out_or_a_new_key(client, served):
    owner = Owner(client)
    cookie = owner.login.headers["set-cookie"]
    copy = {"Cookie": cookie.partition(";")[0]}

    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert KEY not in cookie
    for page in map(owner.get, PAGES):
        assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
        assert "default-src 'none'" in page.headers["content-security-policy"]
    assert served(site="cafe").get("/inbox/leads", headers=copy).status_code == 200
    renewed = served({"CLI_CHAT_OWNER_KEY": KEY * 2}, site="cafe")
    assert renewed.get("/inbox/leads", headers=copy).status_code == 401
    owner.post("logout")
    assert client.get("/inbox/leads", headers=copy).status_code == 401

    by_https = {"Origin": f"https://{client.base_url.netloc.decode()}"}
    secure = client.post("/inbox/login", data={"key": KEY}, headers=by_https)
    assert "Secure" in secure.headers["set-cookie"]


def test_tries_are_limited_for_an_address_and_for_the_site(cafe, served, store_env, monkeypatch):
    monkeypatch.setattr(limits, "SITE_LOGIN_TRIES", 7)
    env = {"CLI_CHAT_OWNER_KEY": KEY, **store_env}
    client = served(env, site="cafe", proxies=["127.0.0.1"])

    def log_in(key, address):
        headers = {"X-Forwarded-For": address}
        return client.post("/inbox/login", data={"key": key}, headers=headers).status_code

    assert [log_in(KEY, "192.0.2.1") for _ in range(8)] == [303] * 8
    assert [log_in(key, "192.0.2.1") for key in [*"abcdé", KEY]] == [401] * 5 + [429]
    assert [log_in(key, "192.0.2.2") for key in [KEY, *"ab", KEY]] == [303, 401, 401, 429]
    assert client.get("/inbox/leads").status_code == 200


def test_no_other_site_changes_anything(cafe, client):
    owner, before = Owner(client), cafe.files()
    answer = {"action": "keep", "question": "Is it free?", "answer": "Yes."}

    refused = [
        owner.post("answer", **answer | {"form_token": ""}),
        owner.post("answer", {"Origin": "https://www.example.com"}, **answer),
        owner.post("answer", {"Origin": "null"}, **answer),
        owner.post("answer", {"Sec-Fetch-Site": "same-site"}, **answer),
        owner.post("login", {"Sec-Fetch-Site": "cross-site"}, key=KEY),
    ]
    owner.get("answer", form_token=owner.token, **answer)

    assert {each.status_code for each in refused} == {403}
    assert owner.post("answer", answer="x" * limits.REQUEST_BYTES).status_code == 413
    assert cafe.files() == before
    assert owner.post("answer", **answer).status_code == 303


def test_one_sites_owner_sees_and_touches_nothing_of_another(cafe, run, served, call):
    call("cli-site", "init", "shop", "--from", "demo")
    run.write("sites/shop/.env", f"CLI_CHAT_OWNER_KEY=shop-{KEY}")
    run.write("sites/cafe/.env", f"CLI_CHAT_OWNER_KEY={KEY}")
    client = served(site="cafe", others=["shop", "demo"])
    path = f"/shop/api/conversations/{client.post('/shop/api/conversations').json()['id']}/messages"
    client.post(path, json={"text": "Please call me back, my address is ann@corp.example"})
    [lead] = call("cli-session", "leads", "--json").json
    owner = Owner(client, prefix="/cafe")

    assert [each.path for each in client.cookies.jar] == ["/cafe/inbox"]
    assert client.get("/demo/inbox").status_code == 404
    assert client.post("/shop/inbox/login", data={"key": KEY}).status_code == 401
    assert not any("ann@" in owner.get(page, tests=1).text for page in PAGES)
    refused = [
        owner.get("conversation", id=lead["session_id"]),
        owner.get("answer", session=lead["session_id"], turn=1),
        owner.post("leads", id=lead["id"], mark="done"),
        owner.post("try", id=lead["session_id"], message="Hello"),
        owner.get("answer", name="../../shop/pages/index"),
    ]
    assert {each.status_code for each in refused} == {400}
    with stranger(client) as other:
        shop = Owner(other, f"shop-{KEY}", "/shop")
        assert "ann@corp.example" in shop.get("leads").text
        [name], [value] = shop.login.cookies, owner.login.cookies.values()
    assert client.get("/shop/inbox/leads", headers={"Cookie": f"{name}={value}"}).status_code == 401


def test_leads_are_marked_filtered_and_downloaded(client, call, monkeypatch):
    monkeypatch.setattr("cli_chat.server.inbox.pages._LEADS_ON_A_PAGE", 1)
    for name in ("ann", "bob"):
        Visitor(client).say(f"Please call me back, my address is {name}@corp.example")
    owner = Owner(client)
    owner.post("try", id="try_1", message="Please call me back, my address is me@corp.example")

    newest = owner.get("leads")
    older = client.get("/inbox/" + html.unescape(re.search(r'"(\S+)">Older', newest.text)[1]))
    owner.post("leads", id=owner.field("id", older), mark="done")

    assert ("bob@" in newest.text, "ann@" in older.text) == (True, True)
    assert "ann@" in owner.get("leads", status="done").text
    rows = csv.DictReader(owner.get("leads.csv").content.decode("utf-8-sig").splitlines())
    assert [(row["email"][:3], row["status"]) for row in rows] == [("bob", "new"), ("ann", "done")]
    assert call("cli-session", "leads", "--json").json[0]["source"] == "command"


def test_two_editors_do_not_overwrite_each_other(cafe, client):
    owner, question = Owner(client), {"question": "Is there parking?", "action": "keep"}
    owner.post("answer", **question, answer="First.")

    late = owner.post("answer", **question, answer="Second.")

    assert late.status_code == 409
    assert ("First." in late.text, "Second." in late.text) == (True, True)
    assert "Second." not in cafe.files()
    edit = question | {name: owner.field(name, late) for name in ("name", "revision")}
    assert owner.post("answer", **edit, answer="Second.").status_code == 303
    assert owner.post("answer", **edit, answer="Third.").status_code == 409
    assert owner.post("answer", **edit | {"action": "remove"}).status_code == 409
    assert [word in cafe.files() for word in ("First", "Second", "Third")] == [False, True, False]


def test_conversations_are_searched_filtered_and_paged(cafe, client):
    cafe.visit("Do you sell crème brûlée?", days_ago=10)
    cafe.visit(answered("How much is rye?"), rating="down")
    cafe.visit(answered("When do you close?"), times=25, days_ago=2)
    owner = Owner(client)

    def listed(**filters):
        return re.findall(r'class="whole".*?>(.*?)</a>', owner.get("conversations", **filters).text)

    assert listed(q="CREME") == ["Do you sell crème brûlée?"]
    assert listed(show="down") == listed(days=1) == ["How much is rye?"]
    assert len(listed()) == 25
    odd = dict.fromkeys(["days", "page", "after", "before", "show", "status", "id", "q"], "-\0%٣")
    assert {owner.get(page, **odd).status_code for page in PAGES} == {200}


def test_the_queue_is_paged_and_an_item_is_dismissed_restored_and_asked(cafe, client, monkeypatch):
    monkeypatch.setattr("cli_chat.app.review.queue.PAGE_SIZE", 1)
    cafe.visit("Do you sell kites?", times=2)
    cafe.visit(said("How much is a chocolate cake?", status="failed", error="Down."))
    owner = Owner(client)

    def first(**params):
        return re.findall(r"item=(\w+)", owner.get("review", **params).text)

    [kites], [cake] = first(), first(page=2)
    owner.post("item", item=kites, action="dismiss")
    assert (first(), first(show="dismissed")) == ([cake], [kites])
    owner.post("item", item=kites, action="restore")
    assert "$30" in owner.post("item", item=cake, action="ask").text
    assert (first(), first(page=2)) == ([kites], [])
    assert owner.get("item", item=cake).status_code == 400
