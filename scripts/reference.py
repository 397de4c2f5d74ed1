"""`make reference`: writes docs/commands.md, and adds to the snapshot of the released interface."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import get_args

import click

import cli_chat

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


def interface() -> dict[str, set[str]]:
    """Return what the manual shows: each command's options, and each Python name's parts."""
    pages = (path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    code = " ".join(re.findall(r"(?s)```python.*?```|(?<!`)`[^`\n]+`", "".join(pages)))
    shown = set(re.findall(r"\w+", code))
    commands = {_name(context): set(_options(context)) for context in _contexts()}
    return commands | {name: parts & shown for name, parts in _api() if _is_shown(name, shown)}


def everything() -> dict[str, set[str]]:
    """Return the same for all that the code has, shown or not."""
    return interface() | dict(_api())


def read_snapshot() -> dict[str, set[str]]:
    rows = (line.partition(":") for line in SNAPSHOT.read_text("utf-8").splitlines())
    return {name: set(parts.split()) for name, _, parts in rows}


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


def _options(context: click.Context) -> Iterator[str]:
    for option in (each for each in context.command.params if isinstance(each, click.Option)):
        for flag in option.opts:
            values = getattr(option.type, "choices", [""])
            yield from [flag] if option.is_flag else (f"{flag}={each}" for each in values)


def _api() -> Iterator[tuple[str, set[str]]]:
    """Yield each public name with its members and parameters, and each method with its own."""
    public = {name: getattr(cli_chat, name) for name in cli_chat.__all__ if name != "events"}
    public |= {f"events.{kind.__name__}": kind for kind in get_args(cli_chat.events.Event)}
    for name, value in public.items():
        members = inspect.getmembers(value) if inspect.isclass(value) else []
        members = [(key, inner) for key, inner in members if not key.startswith("_")]
        yield name, _parameters(value) | {key for key, _ in members}
        for key, inner in members:
            if parameters := _parameters(inner):
                yield f"{name}.{key}", parameters


def _parameters(value: object) -> set[str]:
    function = value.__init__ if inspect.isclass(value) else getattr(value, "__func__", value)
    names = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    return set(names) - {"self", "cls", "args", "kwargs"}


def _is_shown(name: str, shown: set[str]) -> bool:
    return name.rpartition(".")[2] in shown


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    held = read_snapshot()
    for name, parts in interface().items():
        held[name] = held.get(name, set()) | parts
    rows = (" ".join([f"{name}:", *sorted(held[name])]) for name in sorted(held))
    SNAPSHOT.write_text("\n".join(rows) + "\n", encoding="utf-8")
