from datetime import UTC, datetime, timedelta

import pytest

from cli_chat.core.messages import Message

PAGES = {
    "delivery": "# Delivery\n\nWe deliver by van on weekdays. It costs $5 an order.",
    "classes": "# Baking classes\n\nClasses run on Saturdays. A class costs $60.",
    "refunds": "# Refunds\n\nWe reimburse any purchase within a week.",
    "livraison": "# Livraison\n\nNous livrons les éclairs et les gâteaux par vélo.",
    "cakes": "# Cakes\n\nOur éclairs and cakes are made each morning.",
}


@pytest.fixture
def shop(library):
    return library.write(**PAGES)


def after(question, reply):
    return [Message("user", question), Message("assistant", reply)]


def test_sources_carry_their_rank_by_keywords_and_by_meaning(shop):
    first, *others = shop.search("When are the baking classes?").sources
    assert (first.page, first.heading) == ("classes", "Baking classes")
    assert (first.keyword_rank, first.embedding_rank) == (1, 1)
    assert all(first.score > other.score for other in others)


def test_meaning_finds_what_no_word_does(shop):
    first = shop.search("Can I learn from a pastry teacher?").sources[0]
    assert (first.page, first.keyword_rank) == ("classes", None)


@pytest.mark.parametrize(
    ("message", "page"),
    [
        ("reimbursing", "refunds"),
        ("le GATEAU", "livraison"),
        ("the eclair", "cakes"),
        ("avez-vous un eclair", "livraison"),
    ],
)
def test_keywords_ignore_endings_case_and_accents_and_prefer_the_language(shop, message, page):
    shop.embedder = None
    first = shop.search(message).sources[0]
    assert (first.page, first.embedding_rank) == (page, None)


@pytest.mark.parametrize(
    "message", ['"van', "van*", "NOT van", "NEAR(van", "text:van", "-van ^", "van'); --", "van\0"]
)
def test_search_syntax_is_only_words(shop, message):
    shop.embedder = None
    assert shop.pages(message) == ["delivery"]


def test_a_follow_up_keeps_the_subject_and_a_new_subject_wins(shop):
    delivery = after("Do you deliver?", "We deliver by van on weekdays. [1]")
    classes = after("Do you run classes?", "Classes run on Saturdays. [1]")
    assert shop.pages("How much is it?", delivery)[0] == "delivery"
    assert shop.pages("How much is it?", delivery + classes)[0] == "classes"
    assert shop.pages("And what about refunds?", delivery + classes)[0] == "refunds"


def test_top_k_bounds_the_sources(shop):
    (shop.folder / "site.toml").write_text("top_k = 2")
    assert len(shop.search("cakes, classes and delivery").sources) == 2


def test_a_site_with_no_pages_has_no_sources(library):
    assert library.search("Anything?").sources == []


CARS = {
    car.lower(): f"# {car}\n\n## Tyres\n\nA tyre costs ${n}1.\n\n## Service\n\nIt costs ${n}2."
    f"\n\n## Wipers\n\nNew wipers cost ${n}3."
    for n, car in enumerate(["Alto", "Brio", "Corsa"], start=1)
}


@pytest.mark.parametrize(
    ("conversation", "page"),
    [
        (
            "Tyres for a Corsa? > How much is a service? > Do you deliver? > Are wipers dear?",
            "corsa",
        ),
        ("Tyres for a Corsa? > I also own a Brio > How much is a service? > Wipers?", "brio"),
        ("Tyres for a Corsa? > How much is a service? > How much are wipers for the Alto?", "alto"),
        ("Tyres for a Corsa? > How much is a service? > When are the baking classes?", "classes"),
    ],
)
def test_a_subject_holds_until_the_visitor_names_another(shop, conversation, page):
    *earlier, message = conversation.split(" > ")
    history = [each for question in earlier for each in after(question, "")]

    assert shop.write(**CARS).pages(message, history)[0] == page


@pytest.mark.parametrize(("days", "first"), [(30, "post"), (3_000, "prices")])
def test_a_post_ranks_under_a_page_once_it_is_old(library, days, first):
    day = datetime.now(UTC).date() - timedelta(days)
    library.write(
        post=f"---\ndate: {day}\n---\n# A new rye loaf\n\nOur rye loaf costs $2, and keeps a week.",
        prices="# Prices\n\n- Rye loaf: $4\n- Bun: $1",
    )

    sources = library.search("What does a rye loaf cost?").sources

    assert sources[0].page == first
    assert {each.page: each.date for each in sources} == {"post": str(day), "prices": None}


def test_a_real_word_is_not_corrected_to_a_shorter_one(library):
    library.embedder = None
    library.write(fruit="# Fruit\n\nPicking starts in June.")

    assert library.search("pickng").question == "Picking"
    assert library.search("panicking").question == "panicking"


def test_an_index_that_another_run_has_updated_is_read_anew(shop, run):
    assert "$5" in shop.search("delivery").sources[0].text
    shop.write(delivery=PAGES["delivery"].replace("$5", "$6"))
    run("cli-chat", "delivery", "-s", "shop")

    assert "$6" in shop.search("delivery").sources[0].text
    assert shop.events == []
