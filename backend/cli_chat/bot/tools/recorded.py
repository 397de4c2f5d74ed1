"""Results from an earlier turn, served in place of running the tools."""

from collections import defaultdict, deque
from collections.abc import Generator, Sequence

import orjson

from cli_chat.core.events import Event, Notice, ToolReturned
from cli_chat.core.messages import ToolCall
from cli_chat.core.turn import ToolUse


class Recorded:
    """Equal calls get their results in order, and the last one from then on."""

    def __init__(self, uses: Sequence[ToolUse]) -> None:
        self._uses: dict[object, deque[ToolUse]] = defaultdict(deque)
        for use in uses:
            self._uses[_key(use)].append(use)

    def serve(self, call: ToolCall) -> Generator[Event, None, ToolReturned]:
        if not (uses := self._uses.get(_key(call))):
            yield Notice(
                f"{call.name} has no recorded result for these arguments, and was not run. "
                "To run it, pass --run-tools."
            )
            return ToolReturned(call.id, call.name, "Error: The tool is unavailable.", failed=True)
        use = uses.popleft() if len(uses) > 1 else uses[0]
        return ToolReturned(call.id, call.name, use.result, use.failed)


def _key(call: ToolCall | ToolUse) -> object:
    """Spacing and the order of keys make no difference."""
    try:
        return call.name, orjson.dumps(orjson.loads(call.arguments), option=orjson.OPT_SORT_KEYS)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return call.name, call.arguments
