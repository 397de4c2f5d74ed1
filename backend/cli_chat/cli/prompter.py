"""Asking the person at the terminal, in the middle of a turn."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cli_chat.cli.output import say, stderr
from cli_chat.core.errors import UsageError
from cli_chat.core.features import parse_truth
from cli_chat.core.prompter import Field, PromptCancelledError, Value
from cli_chat.core.text import printable, shorten

if TYPE_CHECKING:
    from prompt_toolkit.output import Output

T = TypeVar("T")

_TOO_LATE = "The question was not answered in time."


class TerminalPrompter:
    """Asks the user on standard error. It loads nothing until there is a question."""

    def choose(self, question: str, choices: Sequence[str], timeout: float) -> int:
        deadline = _pose(question, timeout)
        _list(choices)
        try:
            return _ask(f"Choose 1-{len(choices)}: ", partial(_index, choices), deadline)
        except EOFError:
            raise PromptCancelledError("The user gave no answer.") from None

    def fill(
        self, question: str, fields: Sequence[Field], timeout: float
    ) -> dict[str, Value] | None:
        deadline = _pose(question, timeout)
        values = {}
        try:
            if not fields:
                return {} if _ask("Agree? (y/n): ", _truth, deadline) else None
            say("Ctrl-D declines.", dim=True)
            for field in fields:
                _list(field.choices)
                if (value := _ask(_label(field), partial(_value, field), deadline)) is not None:
                    values[field.name] = value
        except EOFError:
            return None
        return values


def editor_output() -> "Output":
    """Return standard error as an output for prompt_toolkit."""
    from prompt_toolkit.output import create_output
    from prompt_toolkit.output.vt100 import Vt100_Output

    output = create_output(stderr())
    if isinstance(output, Vt100_Output):
        # Asking where the cursor is costs a round trip, or a second if the terminal is silent.
        output.enable_cpr = False
    return output


def _pose(question: str, timeout: float) -> float:
    """Show the question and return its deadline. Keys that were pressed earlier are dropped."""
    from prompt_toolkit.input import create_input
    from prompt_toolkit.input.typeahead import clear_typeahead

    keyboard = create_input()
    with keyboard.raw_mode():
        while keyboard.read_keys():
            pass
    clear_typeahead(keyboard)
    say(question, colour="yellow")
    return time.monotonic() + timeout


def _list(choices: Sequence[str]) -> None:
    for number, choice in enumerate(choices, start=1):
        say(f"  {number}. {shorten(choice, 200)}")


def _ask(label: str, parse: Callable[[str], T], deadline: float) -> T:
    """Ask until `parse` accepts the answer."""
    while True:
        try:
            return parse(_read_line(label, deadline).strip())
        except ValueError as error:
            say(str(error), colour="red")


def _read_line(label: str, deadline: float) -> str:
    import asyncio

    from prompt_toolkit import PromptSession

    session = PromptSession[str](printable(label), output=editor_output())

    async def give_up() -> None:
        await asyncio.sleep(deadline - time.monotonic())
        if not session.app.is_done:
            session.app.exit(exception=PromptCancelledError(_TOO_LATE), style="class:aborting")

    def start_clock() -> None:
        session.app.create_background_task(give_up())

    try:
        return session.prompt(pre_run=start_clock)
    except KeyboardInterrupt:
        raise PromptCancelledError("The user cancelled the question.") from None


def _label(field: Field) -> str:
    hints = []
    if field.choices:
        hints.append(f"1-{len(field.choices)}")
    elif field.kind != "string":
        hints.append({"boolean": "y/n", "integer": "whole number", "number": "number"}[field.kind])
    if field.default is not None:
        hints.append(f"Enter for {field.default}")
    elif not field.required:
        hints.append("optional")
    name = shorten(field.label or field.name, 200)
    return f"{name} ({', '.join(hints)}): " if hints else f"{name}: "


def _value(field: Field, answer: str) -> Value | None:
    if not answer:
        if field.required and field.default is None:
            raise ValueError("This one is required.")
        return field.default
    if field.choices:
        answer = field.choices[_index(field.choices, answer)]
    if field.kind == "boolean":
        return _truth(answer)
    return answer if field.kind == "string" else _number(answer, whole=field.kind == "integer")


def _index(choices: Sequence[str], answer: str) -> int:
    """Return the index of the choice that the answer names, by number or by its words."""
    numbers = [str(number) for number in range(1, len(choices) + 1)]
    for names in (numbers, [choice.casefold() for choice in choices]):
        if answer.casefold() in names:
            return names.index(answer.casefold())
    raise ValueError(f"Type a number from 1 to {len(choices)}.")


def _truth(answer: str) -> bool:
    try:
        return parse_truth({"y": "yes", "n": "no"}.get(answer.lower(), answer), "The answer")
    except UsageError:
        raise ValueError("Type y or n.") from None


def _number(answer: str, *, whole: bool) -> int | float:
    try:
        number = int(answer) if whole else float(answer)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise ValueError("Type a whole number." if whole else "Type a number, such as 2.5.")
