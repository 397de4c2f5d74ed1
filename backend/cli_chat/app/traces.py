"""Prepare a turn for its trace, with stand-ins for a served visitor's personal details."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cli_chat.core.errors import CliChatError
from cli_chat.core.features import parse_truth
from cli_chat.core.secrets import rewrite
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.site.catalog import find_site
from cli_chat.site.published import anonymizer_of
from cli_chat.site.site import Site
from cli_chat.text.personal_data import Anonymizer

_KEEP_PERSONAL = "CLI_CHAT_TRACE_PERSONAL"


def traces_keep_personal(settings: Settings) -> bool:
    """True if the owner has asked for visitors' own details in traces."""
    return parse_truth(settings.get(_KEEP_PERSONAL) or False, _KEEP_PERSONAL)


def with_stand_ins(
    traced: TurnInContext, earlier: Sequence[Turn], settings: Settings
) -> TurnInContext:
    """Replace what the visitor wrote of themselves wherever it stands: prompts and tools too."""
    turn = traced.turn
    anonymizer = anonymizer_for(settings, turn.site_name)
    # A caller that brings its own history has no earlier turns.
    sent = (each for call in turn.model_calls for each in call.messages)
    anonymizer.learn(each.content for each in (*traced.history, *sent) if each.role == "user")
    anonymizer.learn_from([*earlier, replace(turn, state=traced.state), turn])
    rewrite([traced.state, turn.state], anonymizer.anonymize)  # of history that was cut off
    safe = rewrite(traced, anonymizer.text)
    # The trace's id is made from these.
    kept = replace(safe.turn, id=turn.id, session_id=turn.session_id, created_at=turn.created_at)
    return replace(safe, turn=kept)


def anonymizer_for(settings: Settings, site_name: str) -> Anonymizer:
    with suppress(CliChatError):  # conversations outlive their site
        return anonymizer_of(Site.load(find_site(settings.workspace, site_name)))
    return Anonymizer()
