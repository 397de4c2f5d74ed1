"""Whether a tool may run: by the policy, else by asking the user."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from cli_chat.bot.base import Request
from cli_chat.core.prompter import PromptCancelledError

CHOICES = ("Allow once", "Always allow", "Reject")


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Literal["once", "always", "rejected", "cancelled"]
    """`always` only when the user has just chosen it. `cancelled` is no answer, so no refusal."""
    reason: str = ""
    """Why not, as the bot hears it."""
    notice: str = ""
    """For the user, when nobody was asked: how to allow it."""

    @property
    def allowed(self) -> bool:
        return self.outcome in ("once", "always")


_ANSWERS = (
    Decision("once"),
    Decision("always"),
    Decision("rejected", "The user rejected this call."),
)
CANCELLED = Decision("cancelled", "The question was cancelled before the user answered it.")


class PermissionGate:
    """One for each bot. It remembers "Always allow" for a conversation, and stores nothing."""

    def __init__(self) -> None:
        self._always: set[tuple[str, str]] = set()

    def decide(
        self,
        request: Request,
        tool: str,
        question: str,
        *,
        read_only: bool = False,
        source: str = "",
    ) -> Decision:
        """Decide whether the tool may run. It may ask the user, so call it on the turn's thread.

        A tool with a `source`, such as its server, also goes by the name `source/tool`.
        """
        full_name = f"{source}/{tool}" if source else tool
        config, given = request.site.config.permissions, request.tools.permissions
        policy = given or config.policy
        listed = any(
            fnmatchcase(name.lower(), pattern.lower())
            for pattern in config.allow
            for name in (tool, full_name)
        )
        if read_only or policy == "allow" or (listed and given != "deny"):
            return Decision("once")
        if policy == "deny":
            return _refusal(tool, "the permission policy is deny")
        if (request.session_id, full_name) in self._always:
            return Decision("once")
        if (prompter := request.tools.prompter) is None:
            return _refusal(tool, "there is no terminal to ask for permission")
        try:
            decision = _ANSWERS[prompter.choose(question, CHOICES, config.timeout)]
        except PromptCancelledError:
            return CANCELLED
        if decision.outcome == "always":
            self._always.add((request.session_id, full_name))
        return decision


def _refusal(tool: str, cause: str) -> Decision:
    return Decision(
        "rejected",
        f"This call was rejected: {cause}.",
        f"{tool} was rejected: {cause}. To let it run, pass --permissions allow, "
        "or add it to allow under [permissions] in site.toml.",
    )
