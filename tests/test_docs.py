"""The manual is held to the code."""

import re
from pathlib import Path

import pytest

from cli_chat.core import limits
from scripts.reference import REFERENCE, reference

ROOT = Path(__file__).parents[1]
LIMITS = ROOT / "docs/limits.md"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(run, demo, code):
    run("python", run.write("example.py", code))


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_command_reference_is_current():
    assert REFERENCE.read_text() == reference(), "Run: make reference"


def test_every_variable_is_in_the_example_file():
    source = "".join(path.read_text() for path in ROOT.glob("backend/**/*.py"))
    prefixes = "CLI_CHAT|OPENAI|AZURE|ANTHROPIC|LANGFUSE|IX|REDIS|HF|XDG"
    read = set(re.findall(rf'"((?:{prefixes})_[A-Z_]*[A-Z])"', source))

    assert read - set(re.findall(r"(\w+)=", (ROOT / ".env.example").read_text())) == set()


def test_every_limit_is_stated_in_its_place():
    """A row of the table ends in a comment that names the constant behind each of its numbers."""
    sizes = {"kB": 10**3, "MB": 10**6, "GB": 10**9, "minutes": 60, "days": 86_400}
    stated = {}
    for cell, names in re.findall(r"\| ([^|\n]*)<!-- (.+?) -->", LIMITS.read_text()):
        numbers = re.findall(rf"(\d+(?:,\d{{3}})*)(?: ({'|'.join(sizes)})\b)?", cell)
        values = [int(digits.replace(",", "")) * sizes.get(unit, 1) for digits, unit in numbers]
        stated.update(zip(names.split(), values, strict=True))

    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_every_message_in_troubleshooting_is_one_that_is_printed():
    source = "".join(path.read_text() for path in ROOT.glob("backend/**/*.py"))
    quoted = re.findall(r"^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)

    assert quoted
    assert [message for message in quoted if message not in source] == []
