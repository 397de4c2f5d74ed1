"""Turn a stored turn into dataset items, as it was or corrected."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from cli_chat.app.save_turn import Approve, OnSaveEvent, SavedItem, TurnExporter, nobody_approves
from cli_chat.app.traces import anonymizer_for
from cli_chat.bot.base import capabilities_of
from cli_chat.chat.service import Service
from cli_chat.core.errors import UnknownSiteError, UsageError, suggest
from cli_chat.core.events import Notice
from cli_chat.core.secrets import rewrite
from cli_chat.core.settings import Settings
from cli_chat.core.turn import NO_INTENT, Source, Turn
from cli_chat.evals.datasets.from_turn import CaseError, Corrections, add_scenario, scenario_row
from cli_chat.evals.datasets.item import EvalType, Item
from cli_chat.evals.grading.wording import holds
from cli_chat.evals.runs.run import Run
from cli_chat.site.pages import page_files


def promote_turn(
    service: Service,
    conversation: Sequence[Turn],
    dataset: str,
    corrections: Corrections,
    *,
    type: EvalType = "e2e",
    keep_personal: bool = False,
    approve: Approve = nobody_approves,
    on_event: OnSaveEvent = lambda _event: None,
) -> list[SavedItem]:
    """Save the conversation's last turn: an item for each type that is corrected, else `type`."""
    *earlier, turn = conversation
    corrections = _with_site_labels(corrections, service, turn, on_event)
    for phrase in corrections.contains if corrections.response else ():
        if not holds(corrections.response or "", phrase):
            on_event(Notice(f"The answer lacks {phrase!r}, as you gave it. The item needs both."))
    settings = service.settings.for_site(turn.site_name)
    exporter = TurnExporter(settings, on_event, keep_personal=keep_personal, approve=approve)
    with closing(exporter):
        types = corrections.types() or [type]
        return [exporter.save(turn, earlier, dataset, each, corrections) for each in types]


def promote_conversation(
    settings: Settings,
    turns: Sequence[Turn],
    dataset: str,
    *,
    keep_personal: bool = False,
    approve: Approve = nobody_approves,
) -> SavedItem:
    """Save a scenario in which each turn expects the reply that it got."""
    if not (finished := [turn for turn in turns if turn.status == "ok"]):
        raise CaseError(f"No turn of {turns[0].session_id} finished. Choose another conversation.")
    first = finished[0]
    scenario = Item(
        query="",
        site=first.site_name,
        features=first.features,
        open_tools=first.open_tools,
        session_id=first.session_id,
        turns=[Item(query=turn.query, cta=turn.cta, response=turn.response) for turn in finished],
    )
    settings = settings.for_site(first.site_name)
    row = _row_of(settings, scenario, dataset, keep_personal, turns)
    if any(turn.served for turn in turns) and not approve(row):
        return SavedItem(dataset, "e2e", row["id"], "declined")
    return _save_scenario(settings, row, dataset)


def keep_visits(
    settings: Settings, run: Run, dataset: str, *, keep_personal: bool = False
) -> list[SavedItem]:
    """Save the run's simulated visits as scenarios.

    One that met its goal expects the same replies. One that did not still expects its goal.
    """
    saved = []
    for result in run.items:
        given, is_met = result.metadata, result.status == "pass"
        if result.status == "error" or not (given.get("goal") and given.get("transcript")):
            continue
        scenario = Item(
            query="",
            site=result.turn.site_name if result.turn else None,
            features=given.get("features", {}),
            goal=None if is_met else given["goal"],
            turns=[
                Item(query=t["query"], cta=t["cta"], response=t["response"] if is_met else None)
                for t in given["transcript"]
            ],
        )
        row = _row_of(settings, scenario, dataset, keep_personal)
        saved.append(_save_scenario(settings, row, dataset))
    if not saved:
        raise UsageError(f"The run {run.run_id} has no simulated visit. Choose another.")
    return saved


def _row_of(
    settings: Settings,
    scenario: Item,
    dataset: str,
    keep_personal: bool,
    turns: Sequence[Turn] = (),
) -> dict[str, Any]:
    """Return the scenario as it will be written: without secrets, and with stand-ins."""
    if not dataset.lower().endswith(".jsonl"):
        raise UsageError(f"A scenario cannot be added to {dataset}. Name a .jsonl file.")
    scenario = settings.redact(scenario)
    if not keep_personal:
        anonymizer = anonymizer_for(settings, scenario.site or "")
        anonymizer.learn_from(turns)
        anonymizer.learn(turn.query for turn in scenario.turns)
        scenario = rewrite(scenario, anonymizer.text)
    return scenario_row(scenario)


def _save_scenario(settings: Settings, row: dict[str, Any], dataset: str) -> SavedItem:
    outcome = add_scenario(settings.workspace, Path(dataset).expanduser(), row)
    return SavedItem(dataset, "e2e", row["id"], outcome)


def _with_site_labels(
    corrections: Corrections, service: Service, turn: Turn, on_event: OnSaveEvent
) -> Corrections:
    """Spell the intent and skills as the site does. A test may come before its label."""

    def label(kind: str, name: str, known: Iterable[str]) -> str:
        by_lower_case = {each.lower(): each for each in known}
        if (found := by_lower_case.get(name.strip().lower())) is None:
            hint = suggest(name, by_lower_case.values())
            on_event(Notice(f"The site has no {kind} {name!r} yet. {hint}"))
        return found or name

    has_labels = corrections.intent or corrections.skills or corrections.pages
    if not (has_labels and capabilities_of(turn.bot).uses_site_examples):
        return corrections
    try:
        site = service.site(turn.site_name)
    except UnknownSiteError:
        return corrections
    names = dict(page_files(site.pages_folder))
    for page in corrections.pages:
        if "://" not in page and not any(Source(name).is_from(page) for name in names):
            on_event(Notice(f"The site has no page {page!r} yet. {suggest(page, names)}"))
    if corrections.intent:
        intents = {name for example in site.intent_examples() for name in example.labels}
        intent = label("intent", corrections.intent, [*sorted(intents), NO_INTENT])
        corrections = replace(corrections, intent=intent)
    if corrections.skills:
        skills = dict.fromkeys(label("skill", name, site.skills) for name in corrections.skills)
        corrections = replace(corrections, skills=list(skills))
    return corrections
