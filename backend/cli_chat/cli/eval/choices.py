"""cli-eval's options, sorted by what they decide."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cli_chat.bot.base import Permissions
from cli_chat.cli.eval.finishing import Outputs
from cli_chat.core.errors import UsageError
from cli_chat.core.turn import OFFLINE
from cli_chat.evals.runs.results import Setup

NEW_SYSTEM = "enable_new_agentic_system"


@dataclass(frozen=True, kw_only=True)
class Choices:
    setup: dict[str, Any]
    """The fields of `Setup` that were given. A resumed run has the others from before."""
    outputs: Outputs
    resume: str | None
    """A run's name, or empty for the latest."""
    trace: str | None
    concurrency: int
    context: dict[str, str]
    permissions: Permissions | None
    cassette: Path | None
    record: bool
    debug: bool


def read_choices(options: Mapping[str, Any]) -> Choices:
    rest = dict(options)
    if system := rest.pop("agentic_system"):
        if rest["features"].get(NEW_SYSTEM) == (system != "new"):
            raise UsageError(f"--agentic-system and --feature {NEW_SYSTEM} disagree. Give one.")
        rest["features"] = rest["features"] | {NEW_SYSTEM: system == "new"}
    rest["features"] = rest["features"] or None
    rest["local_prompt"] = rest["local_prompt"] or None
    if (rest["judge"] or "").strip().lower() in ("", "none", OFFLINE):
        rest["judge"] = None
    if not rest["dataset"] and rest["resume"] is None:
        raise UsageError("There is no dataset to run. Add --dataset NAME_OR_FILE.")

    setup = {each.name: rest.pop(each.name) for each in fields(Setup)}
    outputs = Outputs(**{each.name: rest.pop(each.name) for each in fields(Outputs)})
    given = {name: value for name, value in setup.items() if value is not None}
    return Choices(setup=given, outputs=outputs, **rest)
