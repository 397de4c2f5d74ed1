"""cli-session promote: stored turns become tests, at once or after a review."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from cli_chat.app.conversations import Filters, chosen_turns, read_conversations
from cli_chat.chat.service import Service
from cli_chat.cli import options
from cli_chat.cli.output import say, show, show_json, warn
from cli_chat.cli.session import selection
from cli_chat.cli.session.transfer import as_text
from cli_chat.core.errors import UsageError
from cli_chat.core.turn import Turn

if TYPE_CHECKING:
    from cli_chat.app.save_turn import Approve
    from cli_chat.evals.datasets.from_turn import Corrections
    from cli_chat.evals.datasets.item import EvalType

_Function = TypeVar("_Function", bound=Callable[..., Any])

_TURNS = re.compile(r"\s*([1-9]\d{0,5})(?:\s*-\s*([1-9]\d{0,5}))?\s*")
_ACTIONS = "[k]eep, [c]orrect, must [d]ecline, [s]kip, [q]uit"


def _turn_numbers(
    _context: click.Context, _option: click.Parameter, given: Sequence[str]
) -> object:
    numbers: set[int] = set()
    for text in (part for each in given for part in each.split(",")):
        match = _TURNS.fullmatch(text)
        if not (span := match and range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise click.BadParameter("write a turn's number, counted from 1, or several: 1,3-5.")
        numbers.update(span)
    return sorted(numbers)


def _repeatable(name: str, field: str, metavar: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(name, field, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


@click.command()
@selection.id_argument
@click.argument("more_ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--to", "dataset", metavar="NAME", required=True, help="A .jsonl file, or a Langfuse dataset."
)
@click.option(
    "--turn",
    "numbers",
    metavar="N",
    multiple=True,
    callback=_turn_numbers,
    help="Which turns, such as 2 or 1,3-5. The default is the last.",
)
@click.option("--all-turns", is_flag=True, help="Every turn, each as an item of its own.")
@click.option("--whole", is_flag=True, help="The whole conversation, as one scenario.")
@selection.all_option
@selection.filter_options
@click.option("--review", is_flag=True, help="Show every turn, and ask: keep, correct or skip.")
@options.dataset_type
@click.option("--response", metavar="TEXT", help="The answer that it should have given.")
@_repeatable("--contains", "contains", "TEXT", "Text that the answer must hold.")
@_repeatable("--not-contains", "not_contains", "TEXT", "Text that the answer must not hold.")
@_repeatable("--cite", "pages", "PAGE", "A page that the answer must cite; of several, one.")
@click.option("--decline", is_flag=True, help="It must say that it has no answer.")
@click.option("--intent", metavar="NAME", help="The intent that it should have found.")
@_repeatable("--skill", "skills", "NAME", "A skill that it needs.")
@click.option("--no-skill", is_flag=True, help="It should have selected no skill.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier correction of the same case.")
@options.keep_personal
@options.yes_to_saving
@options.environment
@options.as_json
def promote(
    dataset: str, dataset_type: "EvalType", review: bool, as_json: bool, **given: Any
) -> int | None:
    """Save turns as tests, as they were or corrected. A correction chooses the type of item."""
    from cli_chat.app.promote import promote_turn
    from cli_chat.app.save_turn import writable_dataset
    from cli_chat.cli.saving import SaveProgress, show_and_ask
    from cli_chat.evals.datasets.from_turn import CaseError

    dataset, corrections = writable_dataset(dataset), _corrections(given, dataset_type)
    if review and corrections.types():
        raise UsageError("--review asks for each turn's correction. Leave out the others.")
    if given["numbers"] and given["all_turns"]:
        raise UsageError("--turn and --all-turns each choose the turns. Give only one.")
    ids = [given["session_id"], *given["more_ids"]] if given["session_id"] else []
    filters = Filters(given["site"], given["since"], given["older_than"])
    by_filter = filters.replace_ids(ids, given["everything"])
    every_turn = review or given["all_turns"]
    is_many = by_filter or every_turn or len(ids) > 1 or len(given["numbers"]) > 1

    approve = partial(show_and_ask, yes=given["yes"])
    damage, promoted = selection.DamageReport(), []
    stored = _conversations(ids, filters if by_filter else None, given["environment"], damage)
    if given["whole"]:
        if every_turn or given["numbers"] or corrections.types() or dataset_type != "e2e":
            raise UsageError("--whole saves every turn as it was. Edit the scenario afterwards.")
        _promote_whole(stored, dataset, given["keep_personal"], approve, as_json, damage)
        return damage.exit_code
    progress = SaveProgress(on_saved=(lambda _text: None) if as_json else show)
    choose = partial(
        chosen_turns, numbers=given["numbers"], every_turn=every_turn, strict=not by_filter
    )
    for service, turns in ((each, chosen) for each, whole in stored for chosen in choose(whole)):
        turn = turns[-1]
        try:
            chosen = _ask(turn, dataset_type, corrections) if review else corrections
        except EOFError:
            break
        if chosen is None:
            continue
        if is_many and turn.status != "ok" and not chosen.types():
            warn(f"Turn {turn.number} of {turn.session_id} did not finish, and is skipped.")
            continue
        try:
            with progress:
                items = promote_turn(
                    service,
                    turns,
                    dataset,
                    chosen,
                    type=dataset_type,
                    keep_personal=given["keep_personal"],
                    approve=approve,
                    on_event=progress.handle,
                )
        except CaseError as error:
            if not is_many:
                raise
            damage.add(f"{turn.session_id}: {error}")
            continue
        promoted.append({"session_id": turn.session_id, "turn": turn.number, "items": items})
    if as_json:
        show_json({"turns": promoted} if is_many else promoted[0])
    elif not promoted:
        say("No turn was promoted.", dim=True)
    return damage.exit_code


def _promote_whole(
    stored: Iterator[tuple[Service, list[Turn]]],
    dataset: str,
    keep_personal: bool,
    approve: "Approve",
    as_json: bool,
    damage: selection.DamageReport,
) -> None:
    from cli_chat.app.promote import promote_conversation
    from cli_chat.evals.datasets.from_turn import CaseError

    items = []
    for service, turns in stored:
        try:
            item = promote_conversation(
                service.settings, turns, dataset, keep_personal=keep_personal, approve=approve
            )
        except CaseError as error:
            damage.add(str(error))
            continue
        items.append(item)
        if not as_json:
            show(str(item))
    if as_json:
        show_json({"items": items})


def _corrections(given: dict[str, Any], dataset_type: "EvalType") -> "Corrections":
    from cli_chat.evals.datasets.from_turn import Corrections

    lists = {name: list(given[name]) for name in ("contains", "not_contains", "pages", "skills")}
    texts = [
        given["response"],
        given["intent"],
        *(text for each in lists.values() for text in each),
    ]
    if any(text is not None and not text.strip() for text in texts):
        raise UsageError("A correction is empty. Write what is expected, or leave the option out.")
    if lists["skills"] and given["no_skill"]:
        raise UsageError("--skill and --no-skill contradict each other. Give only one.")
    if given["decline"] and lists["pages"]:
        raise UsageError("--decline and --cite contradict each other. Give only one.")
    corrections = Corrections(
        response=given["response"],
        intent=given["intent"],
        skills=lists["skills"] if lists["skills"] or given["no_skill"] else None,
        contains=lists["contains"],
        not_contains=lists["not_contains"],
        pages=lists["pages"],
        answerable=False if given["decline"] else None,
        overwrite=given["overwrite"],
    )
    source = click.get_current_context().get_parameter_source("dataset_type")
    if source is not ParameterSource.DEFAULT and set(types := corrections.types()) - {dataset_type}:
        raise UsageError(
            f"The corrections are for {' and '.join(types)} items, not only {dataset_type}. "
            "Leave out --dataset-type."
        )
    return corrections


def _conversations(
    ids: Sequence[str],
    filters: Filters | None,
    environment: str | None,
    damage: selection.DamageReport,
) -> Iterator[tuple[Service, list[Turn]]]:
    if filters:
        with selection.open_store(environment) as service:
            oldest_first = reversed(filters.summaries(service.history))
            for turns in read_conversations(service.history, oldest_first, damage.add):
                yield service, turns
        return
    for session_id in ids or (None,):
        with selection.open_conversation(session_id, environment) as conversation:
            yield conversation.service, conversation.turns()


def _ask(turn: Turn, type: "EvalType", blank: "Corrections") -> "Corrections | None":
    """Ask for the turn's corrections. Return None to skip it; quitting raises `EOFError`."""
    labels = f"Intent:  {turn.intent}; skills: {', '.join(turn.skills) or 'none'}"
    say("\n".join(["", as_text([turn]), *([labels] if type != "e2e" else [])]))
    while True:
        match _read(_ACTIONS).lower()[:1]:
            case "k":
                return blank
            case "d":
                return replace(blank, answerable=False)
            case "c" if (corrections := _ask_corrections(type, blank)).types():
                return corrections
            case "s":
                return None
            case "q":
                raise EOFError


def _ask_corrections(type: "EvalType", blank: "Corrections") -> "Corrections":
    def texts(question: str) -> list[str]:
        return [text for part in _read(question).split("|") if (text := part.strip())]

    say("Enter leaves a line out. Put | between several texts.", dim=True)
    if type == "intent-classifier":
        return replace(blank, intent=_read("Intent") or None)
    if type == "skill-selector":
        return replace(blank, skills=texts("Skills, or Enter for none"))
    return replace(
        blank,
        response=_read("Expected answer") or None,
        contains=texts("Must contain"),
        not_contains=texts("Must not contain"),
        pages=texts("Must cite"),
    )


def _read(question: str) -> str:
    click.echo(f"{question}: ", nl=False, err=True)
    return input().strip()
