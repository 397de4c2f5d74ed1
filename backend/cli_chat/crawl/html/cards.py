"""Headings that a page shows but does not mark up: of pricing cards, other cards and questions.

Pricing cards are sibling blocks that each have a short title, and of which some show a price.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, islice, pairwise, takewhile

from cli_chat.crawl.html.hours import has_time, is_hours
from cli_chat.crawl.html.prices import is_only_price, without_price
from cli_chat.crawl.html.tree import (
    BLOCKS,
    CELLS,
    HEADINGS,
    MAX_TEXT,
    SECTION,
    TEXT,
    TITLE,
    Node,
    element,
)
from cli_chat.crawl.html.words import pattern
from cli_chat.text.money import has_amount

_TITLE_NAME = re.compile(
    r"(?<!sub-)\b(title|heading|subheading|headline|question|card-header|h[1-4])( |$)"
)
_NO_CARD = {"body", "main", "ul", "ol", *CELLS}
_CARD_NAME = re.compile(r"\b(card|product|member|tile)( |$)")
_BADGE_NAME = re.compile(r"\b(badge|eyebrow|kicker|overline|pre-?title|ribbon|onsale)\b")
_CALLOUT_NAME = re.compile(r"admonition|callout|alert|code|caption|tooltip")
_FIGURE = re.compile(r"[<>~+]?\d[\d.,]* ?[kKM]? ?[+%]?")
_MAX_PLAN_NAME = 40
_MAX_TITLE = 80
_MAX_QUESTION = 160
_MAX_CARD_PIECES = 150
_OPENING_PIECES = 8


@dataclass(frozen=True, slots=True)
class _Card:
    block: Node
    title: Node
    priced: bool


def title_cards(body: Node) -> None:
    holders: dict[Node, None] = {}
    for piece in list(filter(_is_price, body.pieces())):
        around = list(piece.ancestors())
        for heading in around[:4]:
            if heading.tag in HEADINGS and is_only_price(heading.text):
                heading.tag = "p"
        if not any(each.tag in ("table", "pre") for each in around):
            holders.update(dict.fromkeys(reversed(around)))
    for holder in holders:  # outermost first
        # Blocks with a heading between them are parts of the page, and have their titles.
        for _, run in groupby(holder.elements(), lambda block: block.tag in HEADINGS):
            blocks = list(run)
            cards = list(filter(None, map(_as_card, blocks))) if len(blocks) > 1 else []
            if _are_plans(cards):
                _rewrite(holder, cards)
    _title_blocks(body)


def lead_cards(body: Node) -> None:
    """Move each heading to the top of its card, so that a badge above it stands under it."""
    for heading in body.find_all(*HEADINGS):
        card = heading.wrapper()
        start = [None, *takewhile(_is_badge, islice(card.beside(before=True), 3))][-1]
        while card.tag != SECTION and (parent := card.parent) and parent.tag not in _NO_CARD:
            above = list(islice(card.beside(before=True), _MAX_TITLE + 1))
            is_short = sum(each.size for each in above) <= _MAX_TITLE
            if not is_short or not all(map(_is_label, above)):
                break
            is_alone = not any(_has_heading(each, heading) for each in islice(card.beside(), 9))
            if above and is_alone and _is_card(parent, heading):
                start = above[-1]
            card = parent
        if start and heading.size:
            start.insert_before(heading)


def _is_badge(node: Node) -> bool:
    return node.is_named(_BADGE_NAME) and node.size <= _MAX_TITLE


def _is_label(node: Node) -> bool:
    is_sentence = node.size > 12 and node.text[-1] in ".:"
    return not is_sentence and node.tag not in HEADINGS and not node.find(*HEADINGS)


def _has_heading(block: Node | None, like: Node) -> bool:
    return block is not None and (block.tag == like.tag or bool(block.find(like.tag, within=40)))


def _is_card(block: Node, heading: Node) -> bool:
    """True if a block is named a card or a product, or stands beside one that looks the same."""
    if block.tag in ("article", "li", "a", "header", "hgroup") or block.is_named(_CARD_NAME):
        return True
    beside = (block.sibling(before=True), block.sibling())
    return any(each and each.tag == block.tag and _has_heading(each, heading) for each in beside)


def _is_price(piece: Node) -> bool:
    return piece.size <= 60 and has_amount(piece.text)


def _are_plans(cards: list[_Card]) -> bool:
    """True if two cards have a price, or if one has and two list their features."""
    listing = [card for card in cards if card.block.find("li")]
    paired = len(listing) > 1 and any(card.priced for card in listing)
    return paired or sum(card.priced for card in cards) > 1


def _rewrite(holder: Node, cards: list[_Card]) -> None:
    heading = next((card.title.tag for card in cards if card.title.tag in HEADINGS - {"h1"}), TITLE)
    if holder.tag in ("ul", "ol"):
        for each in (holder, *holder.elements()):
            each.tag = "div"
    for card in cards:
        if card.title.tag not in HEADINGS:
            card.title.tag = heading
        card.block.tag = SECTION
        card.block.prepend(card.title)


def _as_card(block: Node) -> _Card | None:
    pieces = list(islice(block.pieces(), _MAX_CARD_PIECES))
    if not 1 < len(pieces) < _MAX_CARD_PIECES or not block.find(*BLOCKS):
        return None
    opening = pieces[:_OPENING_PIECES]
    price = next((number for number, piece in enumerate(opening) if _is_price(piece)), 0)
    names = [(number, piece) for number, piece in enumerate(opening) if _may_name_a_plan(piece)]
    headings = (_heading_around(piece, block) for number, piece in names if number < price)
    title = next(filter(None, headings), None)
    if title is None and names:
        title = _heading_around(names[0][1], block) or _label_around(names[0][1], block)
    if title is None or _is_feature(title, block, len(pieces)) or _has_equal(title, pieces):
        return None
    if title.inside("table") or _opens_price_list(title, pieces):
        return None
    return _Card(block, title, priced=any(map(_is_price, pieces)))


def _is_feature(title: Node, block: Node, pieces: int) -> bool:
    """True if the would-be card or its title is only a line of another card's list."""
    if title.tag not in HEADINGS and pieces < 3 and (block.tag == "li" or block.inside(SECTION)):
        return True
    for node in (title, *title.ancestors()):
        if node is block:
            break
        # Older tables make the whole card one list, with the plan's name as its first item.
        if node.tag == "li":
            is_first = not node.sibling(before=True) and block.text.startswith(title.text)
            return not (is_first and (price := node.sibling()) and is_only_price(price.text))
    return block.tag == "li" and block.inside(SECTION) and not block.find("li", *HEADINGS)


def _has_equal(title: Node, pieces: list[Node]) -> bool:
    """True if another heading of the title's rank follows, so the block is a row of cards."""
    others = {piece.block() for piece in pieces} - {title}
    return title.tag in HEADINGS and any(each.tag == title.tag for each in others)


def _opens_price_list(label: Node, pieces: list[Node]) -> bool:
    """True if most labels that look like this one have a price too, so that none is a title."""
    priced = [
        _is_price(piece) or is_only_price(following.text)
        for piece, following in pairwise([*pieces, pieces[-1]])
        if piece.parent and _look(piece.parent) == _look(label) and _may_name_a_plan(piece)
    ]
    return label.tag not in HEADINGS and sum(priced) >= max(2, 0.7 * len(priced))


def _may_name_a_plan(piece: Node) -> bool:
    """True unless the text is a badge or part of a price, such as `per month`."""
    text = piece.text
    if piece.size < 30 and pattern("badge_words").search(text) and not piece.inside(*HEADINGS):
        return False
    return (text.isalpha() and text.istitle()) or bool(without_price(text))


def _heading_around(piece: Node, block: Node) -> Node | None:
    for parent in piece.ancestors():
        if parent is block:
            break
        if parent.tag in HEADINGS:
            return parent
    return None


def _label_around(piece: Node, block: Node) -> Node | None:
    """Return the element that shows this text as a label, and not as part of a sentence."""
    label = piece.parent
    if label is None or label is block or piece.size > _MAX_PLAN_NAME or piece.text[-1] in ".,:;!?":
        return None
    others = (each for each in islice(label.pieces(), 4) if each is not piece)
    if any(not pattern("badge_words").search(each.text) for each in others):
        return None
    if label.tag in BLOCKS:
        return label
    beside = (label.sibling(before=True), label.sibling())
    in_sentence = any(each and each.tag == TEXT for each in beside)
    return None if in_sentence or label.tag == "a" else label


def _title_blocks(parent: Node) -> None:
    """Give a heading to each block that opens with a short line that is set as its title."""
    if parent.tag == "div" and _join_figures(parent):
        return
    blocks = [each for each in parent.elements() if each.size and each.tag not in HEADINGS]
    if not blocks:
        return
    labels = {block: label for block in blocks if (label := _opening_label(block))}
    alike = Counter(_look(a) + _look(b) for a, b in labels.items()) if labels else {}
    for block in blocks:
        if label := labels.get(block):
            repeats = alike[_look(block) + _look(label)]
            if _is_named_title(label) or (repeats > 2 and block.size > 3 * label.size):
                label.tag, block.tag = TITLE, SECTION
        elif _is_question(block):
            block.tag = TITLE
        if block.tag not in ("pre", "table", "p", "blockquote", "span", "code", TITLE):
            _title_blocks(block)


def _join_figures(block: Node) -> bool:
    """Put each figure on a line with its label, where they are a block's two parts or columns."""
    parts = list(islice((each for each in block.children() if each.size), 3))
    if len(parts) != 2 or block.size > MAX_TEXT:
        return False
    left, right = (list(part.pieces()) for part in parts)
    pairs = list(zip(left, right, strict=True)) if len(left) == len(right) > 2 else [(*parts,)]
    lines = [_joined(first.text, second.text) for first, second in pairs]
    has_figure = any(_FIGURE.fullmatch(each.text) for each in parts)
    if not all(lines) or (block.find("a", *HEADINGS) and not has_figure):
        return False
    block.set_text("")
    for line in lines:
        block.append(element("p", line))
    return True


def _joined(first: str, second: str) -> str:
    """Return "480 bikes mended", "Monday: 9 to 5" or "Cut: £9"; or nothing for any other pair."""
    if len(first + second) > _MAX_TITLE or has_amount(first):
        return ""
    if _FIGURE.fullmatch(first):
        return "" if _FIGURE.fullmatch(second) else f"{first.replace(' ', '')} {second}"
    is_day = pattern("day_words").match(first) and not has_time(first)
    is_value = _FIGURE.fullmatch(second) or is_only_price(second)
    is_pair = is_value or (is_day and is_hours(f"{first} {second}"))
    return f"{first.rstrip(':')}: {second}" if is_pair else ""


def _look(node: Node) -> tuple[str, str]:
    return node.tag, node.get("class")


def _opening_label(block: Node) -> Node | None:
    if block.tag not in ("div", "section", "article", "a") or block.is_named(_CALLOUT_NAME):
        return None
    first = next(block.pieces())
    label = first.block()
    is_short = 2 < label.size <= min(_MAX_TITLE, block.size / 2)
    if label.tag not in ("div", "p", "header") or not is_short:
        return None
    if label.wrapper().parent is not block or not any(map(str.isalpha, label.text)):
        return None
    following = label.wrapper().sibling()
    # A short line above a real heading is a date or a category.
    if following is None or following.tag in HEADINGS or block.find(*HEADINGS, within=12):
        return None
    is_twin = label.attrs and _look(following) == _look(label.wrapper())
    if is_twin and following.size < _MAX_PLAN_NAME:  # one of a row of labels
        return None
    return None if label.text[-1] in ".,;" or is_only_price(label.text) else label


def _is_named_title(label: Node) -> bool:
    inner = islice(label.descendants(), 3)
    names = (each.names for each in (label, label.wrapper(), *inner) if each.size == label.size)
    return label.text.endswith("?") or any(map(_TITLE_NAME.search, names))


def _is_question(block: Node) -> bool:
    """True for a question in bold or named as one, with an answer after it."""
    if block.tag not in ("p", "div", "dt") or block.size > _MAX_QUESTION or block.text[-1] != "?":
        return False
    answer = block.sibling()
    if answer is None or answer.tag in HEADINGS or answer.text.endswith("?") or not answer.size:
        return False
    bold = block.find("strong", "b", within=4)
    is_set_apart = (bold and bold.size == block.size) or block.is_named(_TITLE_NAME)
    return bool(block.tag == "dt" or is_set_apart) and not block.inside(*CELLS)
