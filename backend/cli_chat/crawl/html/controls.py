"""Tabs, accordions and switches: find what each opens, and put that under its label."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import islice

from cli_chat.crawl.html.tree import HEADINGS, SECTION, TEXT, TITLE, Node, element
from cli_chat.crawl.html.words import pattern
from cli_chat.text.money import SYMBOLS, has_amount

_CONTROL_TAGS = {"a", "button", "label", "summary", "option"}
_CONTROL_ROLES = {"tab", "button", "switch", "radio"}
_CONTROL_ATTRIBUTES = {"aria-controls", "aria-expanded", "onclick", "@click"}
_LINK_ATTRIBUTES = {"href", "class", "id", "rel", "target", "title", "style", "aria-label"}
_POINTS_AT_ID = re.compile(r"aria-controls|popovertarget|data-.*(target|toggle|href|tab|open).*")
_SHARED_KEY = re.compile(r"data-(\w+-)*(tabs?|pane|panel|target|content|filter)(-\w+)?")
_HANDLER = re.compile(r"onclick|(@|x-on:|v-on:)click.*")
_QUOTED_NAME = re.compile(r"""['"]#?([\w:-]+)['"]""")
_TOGGLE_NAME = re.compile(r"toggle|trigger|accordion|collaps|question|expand|spoiler")
_TAB_NAME = re.compile(r"\btabs?(\b|link|button|title)")

_PANEL_NAME = re.compile(r"\btab(s|bed)?-*(pane|panel|content|block|item|body)( |$)")
_TAB_LIST_NAME = re.compile(r"\btab(s|bed)?(\b|list|nav|bar)|\bnav-pills")
_ACCORDION_NAME = re.compile(r"accordion|faq|toggle|collaps|question")
_DECORATION = re.compile(rf"^[^\w¿¡(\"“«{SYMBOLS}.]+|[\s+\u2212▾▼▸►›⌄]+$")
_MAX_LABEL = 200


class Controls:
    """A page's controls, by what they open."""

    def __init__(self, body: Node) -> None:
        self._by_id: defaultdict[str, list[Node]] = defaultdict(list)
        self._by_key: defaultdict[str, list[Node]] = defaultdict(list)
        self._ids: dict[str, Node] = {}
        self._labels: list[str] = []
        for node in body.descendants():
            if "id" in node.attrs:
                self._ids.setdefault(node.attrs["id"], node)
            is_plain_link = node.tag == "a" and _is_plain_link(node)
            if (node.attrs or node.tag == "button") and not is_plain_link and is_control(node):
                self._index(node)
            if node.data and 0 < node.size < 40 and node.parent and not node.parent.style.hidden:
                self._labels.append(node.text)

    @cached_property
    def has_billing_switch(self) -> bool:
        """True if the page shows a short label, not part of a price, that speaks of a year."""
        plain = (label for label in self._labels if label[0] != "/" and not has_amount(label))
        return any(map(pattern("yearly_words").search, plain))

    def opening(self, panel: Node) -> list[Node]:
        """Return the controls that name a panel by its id, or that it names as its label."""
        found = self._by_id.get(panel.get("id"), [])[:10]
        label = self._ids.get(panel.get("aria-labelledby"))
        if label and is_control(label):
            found.insert(0, label)
        for name, value in panel.attrs.items():
            if _SHARED_KEY.fullmatch(name) and not is_control(panel):
                found += self._by_key.get(value, [])[:10]
        return [control for control in found if control is not panel]

    def _index(self, control: Node) -> None:
        for name, value in control.attrs.items():
            ids: list[str] = []
            if name == "href":
                ids = [value[1:]] if value.startswith("#") else []
            elif _POINTS_AT_ID.fullmatch(name):
                ids = value.replace("#", " ").split()
            elif _HANDLER.fullmatch(name):
                ids = _QUOTED_NAME.findall(value)
            for identifier in filter(None, ids):
                self._by_id[identifier].append(control)
            if value and _SHARED_KEY.fullmatch(name):
                self._by_key[value].append(control)


def _is_plain_link(link: Node) -> bool:
    return link.get("href")[:1] not in ("", "#") and _LINK_ATTRIBUTES.issuperset(link.attrs)


def is_control(node: Node) -> bool:
    return (
        node.tag in _CONTROL_TAGS
        or node.get("role") in _CONTROL_ROLES
        or not _CONTROL_ATTRIBUTES.isdisjoint(node.attrs)
        or (node.tag == "li" and node.size < 60 and any(map(_SHARED_KEY.fullmatch, node.attrs)))
    )


def is_tab(node: Node) -> bool:
    """True if a control is a tab, by its role, its name or its list's name."""
    around = (node, *islice(node.ancestors(), 2 if node.tag == "a" else 1))
    toggles = node.get("data-toggle") or node.get("data-bs-toggle")
    is_named = any(each.is_named(_TAB_NAME) for each in around)
    return is_named or node.get("role") == "tab" or toggles in ("tab", "pill")


def opens_what_follows(node: Node) -> bool:
    """True if an element looks like the question of an accordion, or a "Read more"."""
    if node.size > _MAX_LABEL:
        return False
    control = node if is_control(node) else node.find("button", "a", "label", within=6)
    opens = control and (
        "aria-expanded" in control.attrs
        or (node.tag in HEADINGS and control.tag == "button")
        or any(map(_HANDLER.fullmatch, control.attrs))
        or (control.get("href") in ("", "#") and pattern("more_words").search(node.text))
    )
    return bool(opens) or node.text.endswith("?") or node.is_named(_TOGGLE_NAME)


def title_panels(body: Node, controls: Controls) -> None:
    _title_tabs(body, controls)
    for node in list(body.descendants()):
        if node.tag == "summary":
            if node.parent and not pattern("control_words").fullmatch(node.text):
                _make_section(node.parent, node)
        elif _is_question(node) and not node.inside(TITLE, "summary", "nav"):
            _title_what_follows(node)


def _title_tabs(body: Node, controls: Controls) -> None:
    groups: dict[Node, list[Node]] = {}
    for node in body.descendants():
        if node.attrs and node.parent and _is_panel(node, controls):
            groups.setdefault(node.parent, []).append(node)
    for found in groups.values():
        # Bootstrap's `tab-content` is named like a panel, but only holds them.
        panels = [each for each in found if each not in groups or each.get("role") == "tabpanel"]
        if not panels:
            continue
        by_position = _labels_by_position(panels)
        labels = [_linked_label(panel, controls, by_position) for panel in panels]
        if len(set(labels) - {None}) < len(panels):
            labels = [*by_position] or labels
        for panel, label in zip(panels, labels, strict=True):
            text = label.text if label else panel.get("data-title") or panel.get("aria-label")
            if not text or panel.tag in ("tr", "td", "tbody"):
                continue
            first = next(panel.pieces(), None)
            if first and first.text == text and first.block().size == first.size:
                first.remove()  # the panel repeats its label
            panel.tag = SECTION
            panel.prepend(element(TITLE, text))
            for control in (label, *filter(is_tab, controls.opening(panel))):
                if control and control.text == text and panel not in control.ancestors():
                    control.remove()


def _is_panel(node: Node, controls: Controls) -> bool:
    if node.get("role") == "tabpanel" or node.is_named(_PANEL_NAME):
        return not is_control(node) and node.size > 0
    has_key = any(name == "id" or name.startswith("data-") for name in node.attrs)
    openers = controls.opening(node) if has_key and node.size else []
    return any(map(is_tab, openers))


def _linked_label(panel: Node, controls: Controls, nearby: list[Node]) -> Node | None:
    openers = [each for each in controls.opening(panel) if each.parent and each.size < _MAX_LABEL]
    openers.sort(key=lambda each: (each not in nearby, not is_tab(each)))
    before = panel.sibling(before=True)
    openers += [before] if before and before.tag == "label" else []  # that of a radio button
    tabs = (each for each in openers if each.size and (is_tab(each) or each.tag != "a"))
    return next(tabs, None)


def _labels_by_position(panels: list[Node]) -> list[Node]:
    """Return the items of the nearest tab list before the panels, if there are as many."""
    for start in islice((panels[0], *panels[0].ancestors()), 3):
        before = start.sibling(before=True)
        for holder in (before, *islice(before.descendants(), 10)) if before else ():
            labels = [each for each in islice(holder.children(), 200) if each.size]
            if len(labels) != len(panels) or any(each.size > 60 for each in labels):
                continue
            is_list = holder.get("role") == "tablist" or holder.is_named(_TAB_LIST_NAME)
            are_controls = all(is_control(each) or each.find("a", "button") for each in labels)
            if (is_list or are_controls) and (len(labels) > 1 or holder.get("role") == "tablist"):
                return labels
    return []


def _is_question(node: Node) -> bool:
    """True for a control that opens the text after it."""
    if not (node.attrs or node.tag == "button") or not 0 < node.size < _MAX_LABEL:
        return False
    if not is_control(node) or node.get("href")[:1] not in ("", "#"):
        return False
    around = " ".join(each.names for each in (node, *islice(node.ancestors(), 2)))
    if node.tag == "button" and node.text.rstrip("+ ").endswith("?"):
        return True
    if node.size < 20 and pattern("more_words", "control_words").search(node.text):
        return False
    answer = node.wrapper().sibling()
    if answer is None or answer.tag in ("input", "select", "textarea", "nav") or not answer.size:
        return False
    if is_control(answer):
        return False
    opens = "aria-expanded" in node.attrs or "aria-controls" in node.attrs or node.tag == "button"
    links = (each for each in islice(answer.descendants(), 200) if each.tag == "a")
    is_menu = answer.size < 1.5 * sum(link.size for link in links)
    named = _ACCORDION_NAME.search(around)
    return not is_menu and bool(named or (opens and opens_what_follows(node)))


def _title_what_follows(question: Node) -> None:
    heading = next((each for each in islice(question.ancestors(), 3) if each.tag in HEADINGS), None)
    outer = (heading or question).wrapper()
    holder = outer.parent
    if heading:
        question.tag = "span"
    parts = list(islice((each for each in holder.children() if each.size), 3)) if holder else []
    if holder and holder.tag != "body" and len(parts) == 2 and parts[0] is outer:
        _make_section(holder, heading or question)
    else:
        _make_title(heading or question)


def _make_section(block: Node, label: Node) -> None:
    if label.size and label.size < _MAX_LABEL and not block.inside("td", "th"):
        _make_title(label)
        block.tag = SECTION if block.tag not in ("li", "td", "th") else block.tag


def _make_title(label: Node) -> None:
    inner = label.find(*HEADINGS, within=10)
    if label.tag not in HEADINGS:
        label.tag = inner.tag if inner else TITLE
    pieces = [each for each in label.descendants() if each.tag == TEXT]
    for piece in pieces[-3:]:
        if piece.size == 1 and _DECORATION.fullmatch(piece.text) and piece.text not in "?!)":
            piece.remove()
