"""The report on replayed turns."""

from collections.abc import Sequence

from cli_chat.core.text import count
from cli_chat.core.turn import Turn
from cli_chat.evals.report.breakage import Broken
from cli_chat.evals.report.content import Figure, Matrix, Report, ReportRow, Side, Tone, listed
from cli_chat.evals.runs.comparison import in_words
from cli_chat.evals.runs.differences import Difference, Replayed

_MATRIX = "Intents"
_COLUMNS = "Then", "Now"


def replay_report(replayed: Sequence[Replayed]) -> Report:
    rows = [_row(each) for each in sorted(replayed, key=lambda each: each.difference is None)]
    changed = [row for row in rows if row.stage]
    conversations = count(len({each.before.session_id for each in replayed}), "conversation")
    reworded = sum(each.before.response != each.after.response for each in replayed)
    failed = sum(each.after.status != "ok" for each in replayed)
    sides = [each.before for each in replayed], [each.after for each in replayed]
    how_many = f"{len(changed):,} of {count(len(rows), 'turn')}" if changed else "Nothing"
    tone: Tone = "unsure" if changed else "good"
    return Report(
        kind="Replay",
        subject=listed(each.before.site_name for each in replayed),
        verdict=f"{how_many} changed",
        tone="bad" if failed else tone,
        explanation=_explanation(replayed),
        broken=[_broken(each, each.difference) for each in replayed if each.difference],
        notes=[f"{count(failed, 'turn')} did not finish this time."] if failed else [],
        figures=[
            Figure("Turns", f"{len(rows):,}", f"in {conversations}"),
            Figure("Changed", f"{len(changed):,}", "at any stage"),
            Figure("Answers that differ", f"{reworded:,}"),
        ],
        matrices=[Matrix(title=_MATRIX, down="Then", across="Now")],
        rows=rows,
        notable=changed,
        columns=_COLUMNS,
        setup={
            "Bot": [listed(turn.bot for turn in side) for side in sides],
            "Model": [listed(turn.model for turn in side) for side in sides],
            "System": [listed(turn.system for turn in side) for side in sides],
        },
    )


def _explanation(replayed: Sequence[Replayed]) -> str:
    differences = [each.difference for each in replayed if each.difference]
    if not differences:
        return "Every stage of every turn gave what it gave before."
    files = listed(file for each in differences for file in each.files)
    stages = f"The first stage that differs: {listed(each.stage for each in differences)}."
    return f"{stages} Edited since: {files}." if files else stages


def _broken(each: Replayed, difference: Difference) -> Broken:
    before, after = each.before, each.after
    return Broken(
        id=f"turn {before.number} of {before.session_id}",
        question=before.query,
        outcome="changed" if after.status == "ok" else "error",
        reasons=[after.error or in_words(difference)],
        texts=[(before.response, after.response)] * (before.response != after.response),
    )


def _row(each: Replayed) -> ReportRow:
    found = each.difference
    return ReportRow(
        id=f"turn {each.before.number} of {each.before.session_id}",
        query=each.before.query,
        group="changed" if found else "same",
        tone="unsure" if found else "plain",
        stage=found.stage if found else "",
        remark=in_words(found) if found else "",
        sides=list(map(_side, _COLUMNS, (each.before, each.after))),
        cells=lambda: [(_MATRIX, each.before.intent or "(none)", each.after.intent or "(none)")],
    )


def _side(title: str, turn: Turn) -> Side:
    return Side(
        title=title,
        text=turn.response,
        outcome="" if turn.status == "ok" else turn.status,
        tone="plain" if turn.status == "ok" else "bad",
        reasons=[turn.error] if turn.error else [],
        turn=lambda: turn,
    )
