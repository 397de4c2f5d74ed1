import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.core.errors import CliChatError
from cli_chat.site.config import SiteConfig, read_config
from cli_chat.site.pages import Page, parse_page
from cli_chat.site.site import Site

SKILL = "---\ndescription: Prices\ntrigger_examples:\n  - How much?\n  - yes\n---\nBe exact.\n"


@pytest.fixture
def site_with(run, workspace):
    def load(files):
        for name, content in {"site.toml": "", **files}.items():
            run.write(f"sites/a/{name}", content)
        return Site.load(workspace.sites / "a")

    return load


def as_windows_saves(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def test_an_empty_file_is_a_site(site_with):
    site = site_with({})

    assert (site.title, site.config.top_k, site.config.cta) == ("a", 30, [])
    assert "pricing" in site.skills


def test_site_toml_as_people_type_it(site_with):
    text = 'Title = "A"\nlanguage = "FR-ca"\ntop-k = "3"\n[Features]\nModel_Classifier = "yes"\n'
    text += '[cta]\nLabel = "Go"\nURL = "https://a.example"\n'

    config = site_with({"site.toml": as_windows_saves(text)}).config

    assert (config.title, config.language, config.top_k) == ("A", "fr", 3)
    assert config.features == {"model_classifier": True}
    assert config.cta[0].url == "https://a.example"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('titel = "A"', "Did you mean title"),
        ("top_k = 0", "top_k"),
        ("title = A", "line 1"),
        ('[[cta]]\nlabel = "Go"', "url"),
        ("[features]\nmodel_clasifier = true", "Did you mean model_classifier"),
        ("version = 2\nnovelty = 1", "version 2"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("a." * 200 + "a = 1", "nested more than 100"),
        ("title = “A”", "curly quotes"),
        ('title =\xa0"A"', "no-break spaces"),
        ('colour = "teal"', "not a hex colour"),
    ],
    ids=range(11),
)
def test_a_mistake_in_site_toml_is_named(site_with, text, words):
    with pytest.raises(CliChatError, match=rf"site\.toml.*{words}"):
        site_with({"site.toml": text})


def test_a_skill_replaces_or_disables_a_packaged_one(site_with):
    skills = site_with(
        {
            "skills/pricing/skill.md": as_windows_saves("\n" + SKILL),
            "skills/comparison/SKILL.md": "---\nEnabled: No\n---",
        }
    ).skills

    assert skills["pricing"].trigger_examples == ["How much?", "yes"]
    assert skills["pricing"].instructions == "Be exact."
    assert "comparison" not in skills


def test_broken_front_matter_is_named_with_its_line(site_with):
    site = site_with({"skills/a/SKILL.md": "---\nname: a\ndescription: Use when: asked\n---"})

    with pytest.raises(CliChatError, match=r"SKILL\.md, line 3.*quotes"):
        _ = site.skills


def test_questions_may_stand_in_brackets(site_with):
    site = site_with({"skills/a/SKILL.md": "---\ntrigger_examples: [How much?, Is it free?]\n---"})

    assert site.skills["a"].trigger_examples == ["How much?", "Is it free?"]


@pytest.mark.parametrize("space", ["\xa0", "\t"])
def test_front_matter_may_be_spaced_as_it_was_pasted(site_with, space):
    text = SKILL.replace(": ", f":{space}").replace("  - ", f"{space}-{space}")

    skill = site_with({"skills/a/SKILL.md": text}).skills["a"]

    assert (skill.description, skill.trigger_examples) == ("Prices", ["How much?", "yes"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("---\nenabled: false\n\nBe exact.", "end them with a line of ---"),
        ("---\nenabled:false\n---", "each with that space"),
        ("---\na: " + "[" * 101 + "]" * 101 + "\n---", "nested more than 100"),
        ("---\na: &a [x]\nenabled: [*a, *a]\n---", "enabled: Expected `str`"),
    ],
    ids=range(4),
)
def test_front_matter_that_cannot_be_read_is_never_taken_for_instructions(site_with, text, words):
    with pytest.raises(CliChatError, match=words):
        _ = site_with({"skills/a/SKILL.md": text}).skills


@given(
    st.dictionaries(
        st.sampled_from(["cta", "mcp", "features", "permissions", "language", "version", "top_k"]),
        st.sampled_from(
            ["1", '"a"', "[]", "[1]", "[{}]", "{a = 1}", "{a = {command = 1}}", "nan", "2026-01-01"]
        ),
        max_size=2,
    )
)
def test_any_site_toml_is_read_or_refused_by_name(tmp_path_factory, keys):
    path = tmp_path_factory.getbasetemp() / "site.toml"
    path.write_text("\n".join(f"{key} = {value}" for key, value in keys.items()))
    try:
        outcome = read_config(path)
    except CliChatError as error:
        outcome = str(error)

    assert isinstance(outcome, SiteConfig) or "site.toml" in outcome


def test_examples_end_their_lines_at_cr_or_lf_only(site_with):
    rows = '{"Text": "a\u2028b\x85c", "labels": "X"}\n\n{"text": "d", "labels": []}'

    examples = site_with({"intents.jsonl": as_windows_saves(rows)}).intent_examples()

    assert [(each.text, each.labels) for each in examples] == [("a\u2028b\x85c", ["X"]), ("d", [])]


@pytest.mark.parametrize("row", ['{"text": "a"}', "{", "[" * 200 + "]" * 200], ids=range(3))
def test_a_bad_example_is_named_with_its_line(site_with, row):
    with pytest.raises(CliChatError, match=r"intents\.jsonl, line 2"):
        site_with({"intents.jsonl": f"\n{row}"}).intent_examples()


def test_examples_past_the_limit_are_not_read(site_with, monkeypatch):
    monkeypatch.setattr("cli_chat.core.limits.EXAMPLES", 2)
    rows = '{"text": "a", "labels": []}\n' * 3 + "never reached"

    with pytest.raises(CliChatError, match="more than 2 examples"):
        site_with({"intents.jsonl": rows}).intent_examples()


def test_a_page_may_open_with_a_rule():
    assert "Welcome" in parse_page("a", "---\nWelcome\n---\nText", "a.md").body


@given(st.text().map(str.strip).filter(bool), st.text().map(str.strip))
def test_a_page_is_read_as_it_was_written(title, body):
    page = Page("a", title, body, url="https://a.example/?a=b: c#d", language="no")

    assert parse_page("a", page.to_markdown(), "a.md") == page
