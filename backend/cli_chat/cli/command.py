"""How every command starts and ends: the one place that chooses an exit code."""

import io
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import click

from cli_chat.cli.output import say, write_errors
from cli_chat.core.errors import CliChatError, describe

FAILED = 1
FELL_SHORT = 2
INTERRUPTED = 130

_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class Command(click.Command):
    """A command with our exit codes. Its function returns the code, or None for success.

    `sections` groups the options in --help: by heading, their flags, as in `"--site --json"`.
    """

    def __init__(
        self, *args: Any, sections: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        super().__init__(*args, **{"context_settings": _CONTEXT, **options})
        self._sections = sections or {}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not self._sections:
            super().format_options(ctx, formatter)
            return
        rows = {
            max(option.opts, key=len): row
            for option in self.get_params(ctx)
            if (row := option.get_help_record(ctx))
        }
        grouped = {
            heading: [rows.pop(flag) for flag in flags.split()]
            for heading, flags in self._sections.items()
        }
        for heading, section in {**grouped, "Other options": list(rows.values())}.items():
            with formatter.section(heading):
                formatter.write_dl(section)
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)

    def main(self, args: Sequence[str] | None = None, *rest: Any, **extra: Any) -> NoReturn:
        # Our matrices are small: more threads only take time to start, and then spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _speak_utf8()
        _unwind_when_terminated()
        arguments = [_as_utf8(each) for each in (sys.argv[1:] if args is None else args)]
        try:
            code = super().main(arguments, *rest, **{**extra, "standalone_mode": False})
        except click.exceptions.NoArgsIsHelpError as error:
            say(error.format_message())
            code = FAILED
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else self.name
            code = report(f"{' '.join(error.format_message().split())} See {command} --help.")
        except (CliChatError, OSError) as error:
            code = report(describe(error))
        except (click.Abort, KeyboardInterrupt):
            code = INTERRUPTED
        if write_errors:
            code = report(f"The output could not be written: {describe(write_errors.pop())}.")
        sys.exit(code or 0)


class Group(Command, click.Group):
    """A `Command` with subcommands."""


def report(problem: str) -> int:
    say(f"Error: {problem}", colour="red")
    return FAILED


def _speak_utf8() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8-sig" if stream is sys.stdin else "utf-8"  # input may have a BOM
            stream.reconfigure(encoding=encoding, errors="replace")


def _unwind_when_terminated() -> None:
    """Exit by an exception on SIGTERM and SIGHUP, so the turn is stored and children stop."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))


def _as_utf8(argument: str) -> str:
    """Read an argument as UTF-8 whatever the locale, replacing invalid bytes."""
    return os.fsencode(argument).decode(errors="replace")
