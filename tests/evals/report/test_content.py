from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from cli_chat.evals.report.comparison import comparison_report
from cli_chat.evals.report.html import grids_of, to_html
from cli_chat.evals.report.markdown import to_markdown
from cli_chat.evals.report.replay import replay_report
from cli_chat.evals.report.run import run_report
from cli_chat.evals.runs.comparison import compare
from cli_chat.evals.runs.differences import Replayed
from tests.support.made_runs import labelled, outcomes, result, run_of, turn


def summary_with(text, items=1):
    def side(passed, alone):
        tries = [
            result(f"{n}{text}", passed, turn(response=f"{passed} {text}"), query=text)
            for n in range(items)
        ]
        return run_of([*tries, result(alone + text, True)], model=text, site=text)

    return to_markdown(comparison_report(compare(side(True, "a "), side(False, "b "))))


@pytest.mark.parametrize(
    "text",
    ["a | b \\| c", "</details><img src=x>", "@octocat #12", "`a` ``b", "[a](b) *c*\n\n# d", "`"],
)
def test_markdown_keeps_text_as_text(text):
    page = LexborHTMLParser(MarkdownIt().enable("table").render(summary_with(text)))
    line = " ".join(text.split())
    cells = [cell.text() for cell in page.css("details table")[0].css("td")]
    assert cells[:2] == ["worse", line]
    assert page.css("p")[0].text().startswith(f"Fail: {line}")
    for code in page.css("code"):
        code.decompose()
    assert not page.css("img, a, em, h1")
    assert not set("@#`") & set(page.text())


@pytest.mark.parametrize("filler", ["word ", "|", "`", "` "])
def test_markdown_fits_a_pull_request_comment(filler):
    summary = summary_with(filler * 500, items=50)
    assert len(summary) < 65_536
    assert "And 30 more" in summary


@pytest.mark.parametrize(
    ("run", "verdict", "words"),
    [
        (outcomes("++++"), "4 tests passed", "The run passes."),
        (outcomes("+++-"), "1 of 4 tests failed", "The run fails."),
        (outcomes("+++-", threshold=0.7), "1 of 4 tests failed", "passes. Pass rate is 0.750"),
        (outcomes("+--!"), "1 of 4 tests had an error, 2 failed", "broken by 1 error."),
        (replace(outcomes(""), planned=3), "Unfinished", "It has 0 of 3 results."),
    ],
)
def test_a_run_gets_its_verdict_in_both_forms(run, verdict, words):
    for form in (to_markdown(run_report(run)), to_html(run_report(run))):
        assert verdict in form
        assert words in form


def test_a_replay_with_no_change_says_so():
    assert "### Nothing changed" in to_markdown(replay_report([Replayed(turn(), turn(), None)]))


@pytest.mark.parametrize(
    ("kind", "results", "counts"),
    [
        (
            "intent-classifier",
            [labelled(n, "intent", *two) for n, two in enumerate(["AA", "aA", "AB", ("B", None)])],
            {("A", "A"): 2, ("A", "B"): 1, ("B", "(error)"): 1},
        ),
        (
            "skill-selector",
            [labelled(1, "skills", ["a", "b"], ["a", "c"]), labelled(2, "skills", [], ["c"])],
            {("a", "a"): 1, ("b", "c"): 1, ("(none)", "c"): 1},
        ),
        (
            "e2e",
            [result(1, False, turn(), metadata={"answerable": True}), result(2, True, turn())],
            {("answers", "declines"): 1},
        ),
    ],
)
def test_each_type_has_its_confusion_matrix(kind, results, counts):
    report = run_report(run_of(results, kind))
    [grid] = grids_of(report.matrices, [row.cells() for row in report.rows])
    assert counts == {
        (row, column): cell.count
        for row, cells in grid.rows.items()
        for column, cell in zip(grid.columns, cells, strict=True)
        if cell.count
    }
