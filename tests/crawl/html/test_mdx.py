import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.crawl.html.mdx import read_markdown


def lines(text, mdx=True):
    return [
        line.strip()
        for line in read_markdown("a", text, "a", mdx=mdx).body.split("\n")
        if line.strip()
    ]


def test_front_matter_in_toml():
    page = read_markdown("a", '+++\ntitle = "Fees"\ndraft = false\n+++\nText', "a")
    assert (page.title, page.body) == ("Fees", "Text")


@pytest.mark.parametrize(
    "unpublished",
    [
        "<!-- a\n\n```\nb -->",
        "{/* a\nb */}",
        "[//]: # (a)",
        "{% comment %}a{% endcomment %}",
        "%%\na\n%%",
        "<div hidden>a</div>",
        "<script>a</script>",
        "import {\n  A,\n  B,\n} from './a';",
        "import './a.css'",
        "export const a = {\n  b: '}',\n\n  c: [1],\n};",
        "<Chart data={[{a: 1}]} onClick={() => b > 1} />",
    ],
)
@pytest.mark.parametrize("mdx", [True, False])
def test_comments_and_code_are_left_out(unpublished, mdx):
    assert lines(f"One.\n\n{unpublished}\n\nTwo.", mdx) == ["One.", "Two."]


@pytest.mark.parametrize(
    "tabs",
    [
        '<Tabs>\n  <TabItem value="r" label="Rail">\n    Tram.\n  </TabItem>\n</Tabs>',
        "<Accordion\n  title='Rail'\n>Tram.</Accordion>",
        '<Tabs items={["Rail"]}>\n<Tabs.Tab>Tram.</Tabs.Tab>\n</Tabs>',
        '=== "Rail"\n\n    Tram.',
        '{{< tab name="Rail" >}}\nTram.\n{{< /tab >}}',
        "<details><summary>Rail</summary>Tram.</details>",
    ],
)
def test_labels_become_headings(tabs):
    assert lines(f"## Travel\n\n{tabs}") == ["## Travel", "### Rail", "Tram."]


def test_inline_components_and_callouts():
    text = "Press <Kbd>Enter</Kbd> now.\n\n:::tip Save time\nBook early.\n:::"
    assert lines(text) == ["Press Enter now.", "**Save time**", "Book early."]


def test_code_and_prose_are_untouched():
    text = (
        "import duties are paid by you.\n\nPress <Enter>; `<!-- a -->` is a comment.\n\n"
        "````jsx\nimport A from 'a';\n\n\n\n```\n<A title='b'>{/* c */}</A>\n````\n\n{a.b}"
    )
    assert read_markdown("a", f"<!-- x -->\n{text}", "a").body == text


PIECES = [
    "<A",
    "</A>",
    ">",
    "/>",
    "{",
    "}",
    '"',
    "`",
    "```",
    "\n",
    "\n\n",
    "export const ",
    "a",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_any_text_keeps_what_came_before_it(text, mdx):
    assert lines(f"# Title\n\n<!-- secret -->\n\n{text}", mdx)[0] == "# Title"
