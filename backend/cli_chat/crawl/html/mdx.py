"""Markdown and MDX files, as their published page reads: no comments or program code."""

import re
from datetime import date

from cli_chat.crawl.results import UnusableError
from cli_chat.site.frontmatter import join_front_matter, split_source_front_matter
from cli_chat.site.pages import Page, parse_page

_FENCE = r"^[ \t>]*(?P<marks>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t>]*(?P=marks)[`~]*[ \t]*$|\Z)"
_INLINE_CODE = r"(?<!`)(?P<ticks>`{1,2})(?!`)[^\n]{1,500}?(?<!`)(?P=ticks)(?!`)"
# As in a browser, a comment that is never closed hides the rest.
_COMMENT = (
    r"<!--.*?(?:-->|\Z)|\{\{?-? ?/\*.*?(?:\*/ ?-?\}\}?|\Z)|^%%.*?(?:%%|\Z)|%% [^\n]{0,500}? %%"
    r"|\{%-? *comment *-?%\}.*?(?:\{%-? *endcomment *-?%\}|\Z)"
    r"|^\[[^\]\n]{0,500}\]: +(?:#|<>)(?: [^\n]*)?$"
    r"|<(?P<raw>script|style)\b.*?(?:</(?P=raw)>|\Z)"
)
_MODULE_LINE = (
    r"^import\s+(?:[\w{}*,\s]{1,500}?\sfrom\s+)?[\"'][^\n]*"
    r"|^export\s+(?:default|const|let|var|function|async|\{|\*)"
)
_TAG_OPENING = r"</?(?P<name>[A-Z][\w.]*|details|summary|div|span|section|center)(?=[\s/>])|</?>"
_SHORTCODE = r"\{\{[<%](?P<hugo>[^{}]{0,500})[>%]\}\}|\{%(?P<liquid>[^{}]{0,500})%\}"
_DIRECTIVE = r"^[ \t]*(?P<directive>:{3,}|!!!|\?\?\?\+?|===(?= +\"))(?P<rest>[^\n]*)"
_SPECIAL = re.compile(
    rf"(?P<code>{_FENCE}|{_INLINE_CODE})|(?P<comment>{_COMMENT})|(?P<module>{_MODULE_LINE})"
    rf"|(?P<tag>{_TAG_OPENING})|{_SHORTCODE}|{_DIRECTIVE}|(?P<heading>^[ \t]*#{{1,6}} )",
    re.S | re.M,
)
_SCRIPT_TOKEN = re.compile(r""""[^"\n]*"|'[^'\n]*'|[{}()\[\]>]|\n[ \t]*\n""")
_LABEL = re.compile(
    r"""\b(?:label|title|name|header|summary|question)=\{?(?:"([^"]*)"|'([^']*)')"""
)
_TAB_VALUE = re.compile(r"""(?:\bvalue=|^\s*tab )(?:"([^"]*)"|'([^']*)')""")
_ITEMS = re.compile(r"\bitems=\{\[([^\[\]{}]*)\]")
_MAX_TAG = 5_000
_HIDDEN = re.compile(r"\shidden\b|display: ?['\"]?none")
_CALLOUT = re.compile(
    r"(?i)\s*(note|tip|info|warning|caution|danger|callout|alert|aside|admonition)"
)


def read_markdown(name: str, text: str, where: object, *, mdx: bool = False) -> Page:
    """Return the file's page. Raises UnusableError if it is empty."""
    keys, body = split_source_front_matter(text, where)
    body = _Cleaner(body, mdx).clean()
    if not body:
        raise UnusableError("no text", permanent=True)
    strings = {key: str(value) for key, value in keys.items() if isinstance(value, str | date)}
    return parse_page(name, join_front_matter(strings, body), where)


class _Cleaner:
    """One pass, so that nothing inside code is taken for a comment, or the reverse."""

    def __init__(self, text: str, mdx: bool) -> None:
        self._text = text
        # In plain Markdown, `<Enter>` and `List<String>` are prose: a component is also closed.
        self._components = None if mdx else set(re.findall(r"</([\w.]+)>", text))
        self._position = 0
        self._unclosed_until = 0
        self._level = 1
        self._tab_labels: list[str] = []
        self._is_changed = False

    def clean(self) -> str:
        parts: list[str] = []
        while match := _SPECIAL.search(self._text, self._position):
            parts.append(self._prose(match.start()))
            self._position = match.end()
            replacement = self._replacement(match)
            self._is_changed |= not (match["code"] or match["heading"]) and replacement != match[0]
            parts.append(replacement)
        parts.append(self._prose(len(self._text)))
        return _without_extra_blank_lines(parts) if self._is_changed else self._text

    def _prose(self, end: int) -> str:
        prose = self._text[self._position : end]
        if self._components is None:  # an expression, such as {props.name}, has no value here
            changed = re.sub(r"\{(?:[\"']([^{}\n]{0,200})[\"']|\w+\.[\w.]+)\}", r"\1", prose)
            self._is_changed |= changed != prose
            return changed
        return prose

    def _replacement(self, match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        if match["heading"]:
            self._level = match[0].count("#")
            return match[0].lstrip()
        if match["module"] and match[0].startswith("export"):
            self._position = self._end_of_script(match.start(), "\n")
        elif match["tag"]:
            return self._tag(match)
        elif match["directive"]:
            title = re.search(r'"(.*)"|\[(.*)\]|\w +(\w.*)', match["rest"])
            label = next(filter(None, title.groups()), "") if title else ""
            return self._titled(label, is_callout=match["directive"][0] in ":!")
        elif (shortcode := match["hugo"] or match["liquid"]) is not None:
            return self._titled(_label(shortcode), is_callout=bool(_CALLOUT.match(shortcode)))
        return ""

    def _tag(self, match: re.Match[str]) -> str:
        name = match["name"]
        if not name:
            return match[0] if self._components is not None else ""
        if match.start() < self._unclosed_until:
            return match[0]
        end = self._end_of_script(match.end(), ">")
        attributes = self._text[match.end() : end]
        is_closed = attributes.endswith("/>") or name in (self._components or ())
        if self._components is not None and not is_closed:
            return match[0]
        self._position = end
        if match[0].startswith("</"):
            return "\n\n" if name == "summary" else ""
        if name == "summary":
            return f"\n\n{self._heading_mark()} "
        if name.islower() and _HIDDEN.search(attributes):
            closing = self._text.find(f"</{name}>", end)
            self._position = closing if closing >= 0 else len(self._text)
            return ""
        if items := _ITEMS.search(attributes):  # Nextra and Fumadocs list the labels up front
            self._tab_labels = re.findall(r"""["']([^"']*)["']""", items[1])
        label = "" if name.islower() or "Icon" in name else _label(attributes)
        if name.endswith("Tab") and self._tab_labels:
            listed = self._tab_labels.pop(0)
            label = label or listed
        return self._titled(
            label, is_callout=bool(_CALLOUT.match(name)) or attributes.endswith("/>")
        )

    def _end_of_script(self, start: int, closer: str) -> int:
        """Return the place of the first `>` or blank line outside all brackets and quotes."""
        depth = 0
        limit = len(self._text) if closer == "\n" else start + _MAX_TAG
        for token in _SCRIPT_TOKEN.finditer(self._text, start, limit):
            depth += (token[0] in "{([") - (token[0] in "})]")
            if depth <= 0 and token[0][0] in (closer, "\n"):
                return token.end() if token[0] == ">" else token.start()
        self._unclosed_until = limit  # so that no stretch is searched twice
        return limit if closer == "\n" else start

    def _titled(self, label: str, *, is_callout: bool) -> str:
        if not label:
            return ""
        return f"\n\n**{label}**\n\n" if is_callout else f"\n\n{self._heading_mark()} {label}\n\n"

    def _heading_mark(self) -> str:
        return "#" * min(self._level + 1, 6)


def _label(attributes: str) -> str:
    match = _LABEL.search(attributes) or _TAB_VALUE.search(attributes)
    return " ".join((match[1] or match[2] or "").split()) if match else ""


def _without_extra_blank_lines(parts: list[str]) -> str:
    """Join the parts and close the gaps that removals left, except in code."""
    pieces = re.split(rf"({_FENCE})", "".join(parts), flags=re.S | re.M)
    prose = (re.sub(r"\n(?:[ \t]*\n)+", "\n\n", piece) for piece in pieces[::3])
    return "".join(a + b for a, b in zip(prose, [*pieces[1::3], ""], strict=True)).strip()
