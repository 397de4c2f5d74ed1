"""Read and write YAML. Imported late, since `--help` should not load the parser."""

import re
from typing import Any

import yaml

from cli_chat.core import limits
from cli_chat.core.decoding import too_deep
from cli_chat.core.errors import FileError

# Around a key or a list's dash, YAML takes only plain spaces. Pasted text has no-break ones.
_LINE_OPENING = re.compile(r"^[ \t\xa0]*(?:-|[\w-]+:)[ \t\xa0]+", re.MULTILINE)


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """Joins the C parser, which reads `[How much?]`, to a composer with bounded nesting."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self.depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.depth > limits.NESTING_DEPTH:
            raise RecursionError
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def dump(keys: dict[str, Any]) -> str:
    return yaml.safe_dump(keys, allow_unicode=True, sort_keys=False, width=10_000)


def load(head: str, where: str) -> object:
    head = _LINE_OPENING.sub(lambda match: match[0].replace("\xa0", " ").expandtabs(2), head)
    try:
        return yaml.load(head, _Loader)
    except RecursionError as error:
        raise too_deep(where) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{where}, line {mark.line + 2}" if mark else where
        raise FileError(
            f"{place}: the front matter is not valid YAML. "
            "Indent with spaces, and put quotes around a value that holds a colon."
        ) from error
