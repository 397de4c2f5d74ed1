import pytest

from cli_chat.site.locales import Locales


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("And per year?", "en"),
        ("Et par an ?", "fr"),
        ("tarifs", "fr"),
        ("Is there an office in Montréal?", "en"),
        ("Wie viel kostet das?", "de"),
        ("¿Cuánto cuesta?", "es"),
        ("le.marie@example.com", None),
        ("运费是多少", "zh"),
        ("送料はいくらですか", "ja"),
        ("Сколько стоит iPad?", "ru"),
        ("LA office?", None),
        ("ok", None),
        ("", None),
    ],
)
def test_a_few_words_tell_the_language(text, language):
    assert Locales().detect(text) == language


@pytest.mark.parametrize("language", ["fr", "de", "es"])
def test_each_spoken_language_has_all_that_english_has(language):
    english, other = Locales()["en"], Locales()[language]
    assert other.say.keys() == english.say.keys()
    # An empty list only names a pattern that a site may set.
    assert other.patterns.keys() == {name for name, each in english.patterns.items() if each}


def test_a_site_adds_a_language(run, library):
    run.write(
        "sites/shop/locales/sv.toml",
        '[words]\nfunction = "har ni och är"\n[say]\nunknown = "Vet ej."',
    )
    assert library.answer("Har ni papegojor?").response.startswith("Vet ej.\n\n")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('[say]\nunknwon = "?"', "Did you mean unknown"),
        ('[say]\nunknown = "{shop}"', "no field {shop}"),
        ('[say]\nunknown = "{site.__class__}"', "no field"),
        ('[say]\nunknown = "a { b"', "brace"),
        ('[say]\nunknown = "{site:d}"', "brace"),
        ('[patterns]\nhello = ["(hi"]', "bad pattern"),
        ("version = 2", "version 2"),
    ],
)
def test_a_bad_locale_is_named(run, library, content, words):
    run.write("sites/shop/locales/en.toml", content)
    assert words in run("cli-site", "check", "shop", code=1).out
