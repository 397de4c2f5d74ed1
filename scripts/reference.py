"""`make reference`: writes docs/commands.md, and adds to the snapshot of the released interface."""

import inspect
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import get_args

import click

import cli_chat
from cli_chat.core import messages, turn

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/commands.md"
SNAPSHOT = ROOT / "tests/released/interface.txt"

_INTRODUCTION = """\
# Command reference

<!-- Made from the code by `make reference`. -->

Standard output carries the result alone; everything else goes to standard error.

| Exit code | Meaning |
| --- | --- |
| 0 | success |
| 1 | any error, or a missed `--expect` |
| 2 | `cli-eval` and `cli-session replay`: the run was sound, and the bot fell short or changed |
| 130 | Ctrl-C |
"""


def reference() -> str:
    sections = (
        f"\n{'###' if context.parent else '##'} {_name(context)}\n\n"
        f"```text\n{context.get_help()}\n```\n"
        for context in _contexts()
    )
    return _INTRODUCTION + "".join(sections)


def interface() -> set[str]:
    """One line for each thing that a script or a program may rely on."""
    return {*_command_lines(), *_api_lines()}


def _contexts() -> Iterator[click.Context]:
    for name in ("chat", "site", "session", "eval"):
        command = import_module(f"cli_chat.cli.{name}").command
        settings = {**command.context_settings, "terminal_width": 100}
        yield (parent := click.Context(command, info_name=command.name, **settings))
        for subname, subcommand in getattr(command, "commands", {}).items():
            yield click.Context(subcommand, parent, subname)


def _name(context: click.Context) -> str:
    return (
        f"{context.parent.info_name} {context.info_name}" if context.parent else context.info_name
    )


def _command_lines() -> Iterator[str]:
    for context in _contexts():
        yield (name := _name(context))
        arguments = [each for each in context.command.params if isinstance(each, click.Argument)]
        yield from (f"{name} takes argument {n}" for n in range(1, len(arguments) + 1))
        for option in (each for each in context.command.params if isinstance(each, click.Option)):
            for flag in option.opts:
                yield f"{name} {flag}{'' if option.is_flag else ' VALUE'}"
                yield from (f"{name} {flag} {each}" for each in getattr(option.type, "choices", ()))


def _api_lines() -> Iterator[str]:
    public = {name: getattr(cli_chat, name) for name in cli_chat.__all__ if name != "events"}
    public |= {f"events.{kind.__name__}": kind for kind in get_args(cli_chat.events.Event)}
    inside_a_turn = filter(is_dataclass, [*vars(turn).values(), *vars(messages).values()])
    public |= {kind.__name__: kind for kind in inside_a_turn}
    for name, value in public.items():
        yield from _signature_lines(name, value)
        if is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in fields(value))
        for member, inner in vars(value).items() if inspect.isclass(value) else ():
            if not member.startswith("_"):
                yield from _signature_lines(f"{name}.{member}", inner)


def _signature_lines(name: str, value: object) -> Iterator[str]:
    yield name
    function = value.__init__ if inspect.isclass(value) else getattr(value, "__func__", value)
    if not inspect.isfunction(function) or getattr(value, "_is_protocol", False):
        return
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name in ("self", "cls"):
            continue
        yield f"{name}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name}) may stand at place {place}"
        if each.default is not each.empty:
            yield f"{name}({each.name}) is optional"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    released = SNAPSHOT.read_text(encoding="utf-8").splitlines() if SNAPSHOT.exists() else []
    SNAPSHOT.write_text("\n".join(sorted({*released, *interface()})) + "\n", encoding="utf-8")
