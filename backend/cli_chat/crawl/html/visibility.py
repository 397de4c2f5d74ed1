"""Removing what no visitor sees. What a control or loading reveals stays."""

import re
from itertools import islice

from cli_chat.crawl.html.controls import Controls, opens_what_follows
from cli_chat.crawl.html.prices import is_other_billing
from cli_chat.crawl.html.tree import CELLS, HEADINGS, TEXT, Node
from cli_chat.crawl.html.words import pattern

_PANEL_NAME = re.compile(
    r"accordion|collaps|faq|answer|\btabs?-?(pane|panel|content|body|item)|tabbed|spoiler"
    r"|\b(slides?|carousel-item|(read|show)-?more|more-(text|content)|toggle-content)\b"
)
_STATUS_NAME = re.compile(
    r"\b(errors?|success|toast|alert|invalid|feedback|empty|sold|notification|message|done|fail"
    r"|thanks?|spinner|loader|drawer|cart|no-results|template|draft)\b"
)
_CONFIRMATION_NAME = re.compile(
    r"success(?!-stor)|thank|confirm|\b(sent|submi\w+|toast|snackbar|status)\b"
)
_MAX_MESSAGE = 500
_DIALOG_NAME = re.compile(r"\b(modal|popup|pop-up|lightbox)( |$)")
_ANIMATED_NAME = re.compile(r"\b(animated?|wow|reveal|fade-?in|aos|lazy\w*|elementor-invisible)\b")
_SHOWN_BY_SCRIPT = {"x-show", "x-cloak", "v-show", "v-cloak", "ng-cloak", "x-collapse", "data-aos"}


def main_path(body: Node) -> set[Node]:
    """Return the nodes that are never removed: the main element, the title and their ancestors."""
    nodes = [node for node in body.descendants() if node.tag != TEXT]
    mains = [node for node in nodes if node.tag == "main" or node.get("role") == "main"]
    titles = [node for node in nodes if node.tag == "h1"] or [
        node for node in nodes if node.tag == "h2" and not node.inside("footer", "header")
    ]

    def doubts(title: Node) -> tuple[bool, bool, bool]:
        around = [title, *title.ancestors()]
        tags = {node.tag for node in around}
        return (
            any(node.style.hidden for node in around),
            tags.isdisjoint(("main", "article")),
            "header" in tags,
        )

    def is_aside(title: Node) -> bool:
        hidden = title.tag != "h1" and any(node.style.hidden for node in title.ancestors())
        return hidden or title.inside("nav", "aside") or any(map(_is_dialog, title.ancestors()))

    title = min((each for each in titles[:20] if not is_aside(each)), key=doubts, default=None)
    main = min(mains, key=lambda node: node.style.hidden, default=None)
    return {body, *(each for node in (main, title) if node for each in (node, *node.ancestors()))}


def _is_dialog(node: Node) -> bool:
    named = node.tag != "body" and node.is_named(_DIALOG_NAME)
    by_role = node.tag == "dialog" or node.get("role") in ("dialog", "alertdialog")
    return by_role or bool(named and node.tag not in ("a", "button", "html") and node.size > 0)


def remove_hidden(parent: Node, controls: Controls, kept: set[Node]) -> None:
    for node in parent.elements():
        if node in kept or _is_seen(node, controls):
            remove_hidden(node, controls, kept)
        else:
            node.remove()


def _is_seen(node: Node, controls: Controls) -> bool:
    if node.tag == "template":
        return False
    if node.get("type") == "radio":  # styled away, but it says which choice is sold out
        return True
    if (node.attrs or node.tag == "dialog") and node.tag != "a" and _is_confirmation(node):
        return False
    by_role = node.attrs.get("role", node.tag) in ("dialog", "alertdialog")
    if by_role or (node.style.hidden and _is_dialog(node)):
        return _is_opened_from_content(node, controls)
    if node.style.hidden:
        return _is_revealed(node, controls)
    return not node.style.offscreen or _names_what_is_drawn(node)


def _is_revealed(node: Node, controls: Controls) -> bool:
    role = node.get("role")
    if role == "tabpanel" or node.get("hidden") == "until-found":
        return True
    is_status = role in ("alert", "status") or "aria-live" in node.attrs
    if is_status or (node.is_named(_STATUS_NAME) and not node.is_named(_PANEL_NAME)):
        return False
    before, after = node.sibling(before=True), node.sibling()
    in_accordion = any(each.is_named(_PANEL_NAME) for each in islice(node.ancestors(), 3))
    return bool(
        (controls.has_billing_switch and is_other_billing(node))
        or node.style.opens
        or role == "region"
        or controls.opening(node)
        or node.is_named(_PANEL_NAME)
        or node.is_named(_ANIMATED_NAME)
        or not _SHOWN_BY_SCRIPT.isdisjoint(node.attrs)
        or (before and before.tag != TEXT and opens_what_follows(before))
        or (after and after.tag in ("a", "button") and opens_what_follows(after))
        or (in_accordion and before and before.tag in HEADINGS)
    )


def _is_opened_from_content(dialog: Node, controls: Controls) -> bool:
    """True if the page's own text opens a dialog, and it has no form."""
    openers = controls.opening(dialog)
    outside = (each for each in openers if not each.inside("nav", "header", "footer"))
    return not dialog.find("input") and any(dialog not in each.ancestors() for each in outside)


def _is_confirmation(node: Node) -> bool:
    """True for a message such as "Your order is confirmed", which waits for a form to be sent."""
    if not 0 < node.size < _MAX_MESSAGE:
        return False
    is_scripted = node.style.hidden or not _SHOWN_BY_SCRIPT.isdisjoint(node.attrs)
    is_status = node.is_named(_CONFIRMATION_NAME) or node.get("role") in ("alert", "status")
    if not (is_scripted or is_status or _is_dialog(node)):
        return False
    before = node.sibling(before=True)
    is_answer = before and (before.text.endswith("?") or before.is_named(_PANEL_NAME))
    if is_answer or node.is_named(_PANEL_NAME) or node.get("role") in ("tabpanel", "region"):
        return False
    opening = node.text.lstrip("✓✔✅🎉×✕ ")
    thanks = (is_scripted or _is_dialog(node)) and pattern("thanks_words").match(opening)
    return bool(thanks or pattern("confirmation_words").search(node.text))


def _names_what_is_drawn(node: Node) -> bool:
    """True if text for screen readers is a heading, a cell, a price, or a yes or no."""
    if node.tag in HEADINGS or node.tag in ("thead", "tr", "th", "caption"):
        return not node.inside("nav", "footer", "header", "aside")
    block = node.block()
    if block.tag in CELLS and block.size == node.size:
        return True
    return bool(pattern("yes_words", "no_words").fullmatch(node.text.strip(":.() ")))
