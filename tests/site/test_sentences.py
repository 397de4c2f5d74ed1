"""No sentence of any locale reaches a visitor with a field unfilled."""

from string import Formatter

import pytest

from cli_chat.site.locales import FALLBACK, Locales
from cli_chat.site.site import PACKAGED
from tests.support.fixtures_visitors import Visitor

LANGUAGES = sorted(path.stem for path in PACKAGED.glob("locales/*.toml"))


def fields(sentence):
    return {name for _, name, _, _ in Formatter().parse(sentence) if name is not None} - {"site"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_sentence_has_the_fields_of_the_english_one(language):
    english, sentences = Locales()[FALLBACK].say, Locales()[language].say

    assert {name: fields(text) for name, text in sentences.items()} == {
        name: fields(english[name]) for name in sentences
    }
    assert not sentences or sentences.keys() == english.keys()


def test_a_site_with_no_greeting_shows_no_field_in_any_language(served, run):
    def configure(language):
        button = '[[cta]]\nlabel = "Visit"\nurl = "https://crumb.example/visit"'
        run.write("sites/shop/site.toml", f'title = "Crumb"\nlanguage = "{language}"\n{button}')
        run.write(f"sites/shop/locales/{language}.toml", '[say]\nwidget_subtitle = "{site} bot"')

    configure(FALLBACK)
    run.write("sites/shop/pages/bread.md", "# Bread\n\nA rye loaf costs $6.")
    client = served({"CLI_CHAT_EMBEDDINGS": "none"}, site="shop", messages_per_minute=1000)
    for language in LANGUAGES:
        configure(language)
        visitor = Visitor(client)
        opening = visitor.opening
        replies = [
            visitor.say("Hello"),
            visitor.say("Zebra xylophone?"),
            visitor.post(button=1).json(),
        ]
        replies += [visitor.say("ann@"), visitor.say("ann@example.org")]
        shown = [
            opening["greeting"],
            *opening["labels"].values(),
            *(x["response"] for x in replies),
        ]

        assert (opening["language"], opening["labels"]["subtitle"]) == (language, "Crumb bot")
        assert "Crumb" in opening["greeting"]
        assert [text for text in shown if "{" in text or not text] == []
