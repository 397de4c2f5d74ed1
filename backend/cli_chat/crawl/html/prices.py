"""Prices: each in one piece, with its cents and its period, and marked if it is the old one."""

import re
from functools import cache
from itertools import islice

from cli_chat.crawl.html.tree import BLOCKS, CELLS, MAX_TEXT, Node, text_node
from cli_chat.crawl.html.words import any_of, pattern, words
from cli_chat.text.money import CURRENCY, SYMBOLS, find_amounts, has_amount
from cli_chat.text.numbers import NUMBER

_CURRENCY = re.compile(CURRENCY)
_NUMBER = re.compile(NUMBER)
_WHOLE = re.compile(rf"({CURRENCY}\s?)?({NUMBER})([.,]?)\s?({CURRENCY})?$")
_DIGIT = re.compile(r"\d")
_DECIMAL_MARK = re.compile("[.,]")
_CENTS = re.compile(rf"([.,]?)(\d\d)\s?({CURRENCY})?")
_FOOTNOTE = re.compile(r"[\[(]?(\d\d?(?:, ?\d\d?)*)[\])]?")
_FOOTNOTE_NAME = re.compile(r"footnote|noteref|fnref")
_HAS_POWER = re.compile(r"(?:\b10|(?<![^\W\d])(?:[cmkd]?m|ft|in|yd|[a-z]))$")
_CENTS_NAME = re.compile(r"cent|fraction|decimal|minor|pence|\bsup|align-(top|super)")
_OLD_PRICE_NAME = re.compile(
    r"\b(old|was|original|compare|compare-at|previous|before)-?price|\bcompare-at"
    r"|price-+(old|was|original|compare|before)\b"
)
_DATA = re.compile("data-|[xv]-show")
_MONTHLY_NAME = re.compile(r"\b(month(ly)?|mensu[ae]l|monat(lich)?)\b")
_YEARLY_NAME = re.compile(r"\b(year(ly)?|annual(ly)?|annuel|anual|jahr|jaehrlich)\b")
MAX_PRICE_LINE = 60


def mark_footnotes(body: Node) -> None:
    """Put each footnote's mark in brackets, so that it never becomes a digit of the text."""
    pieces = list(body.pieces())
    for at, piece in enumerate(pieces):
        if piece.size < 8 and (mark := _FOOTNOTE.fullmatch(piece.text)):
            before = "".join(each.data[-20:] for each in pieces[max(at - 3, 0) : at]).rstrip()
            piece.set_text(f" ({mark[1]}) " if _is_note(piece, before) else piece.data)


def _is_note(mark: Node, before: str) -> bool:
    """True if a small number is a footnote's mark, and not cents, minutes or a power."""
    around = [each for each in islice(mark.ancestors(), 3) if each.size <= mark.size + 2]
    if any(each.is_named(_FOOTNOTE_NAME) for each in around):
        return True
    is_linked = any(each.get("href").startswith("#") for each in around)
    ends_in_amount = any(each.end == len(before) for each in find_amounts(before))
    if not any(each.tag == "sup" for each in around):
        is_styled = any(each.attrs and each.tag not in BLOCKS for each in around)
        return ends_in_amount and is_styled and not _CENTS.fullmatch(mark.text)
    if is_linked or not mark.text.isdigit():
        return True
    if mark.size == 2 and (ends_in_amount or before.endswith((*"0123456789.,", *SYMBOLS))):
        return False
    return ends_in_amount or not _HAS_POWER.search(before)


def write_prices(body: Node, language: str) -> bool:
    """Put each price into one piece of text, and mark struck text. Return True if any may exist."""
    # A currency is beside a number, or else in a short piece of its own.
    texts = (each.data for each in body.pieces() if each.size < 9 or _DIGIT.search(each.data))
    has_prices = any(map(_CURRENCY.search, texts))
    if has_prices:
        _join_prices(body, language)
    _mark_struck_text(body, language)
    return has_prices


def _join_prices(body: Node, language: str) -> None:
    """Bring the currency, the amount, the cents and the period together."""
    pieces = list(body.pieces())
    for number, piece in enumerate(pieces):
        ends_in_amount = piece.size < MAX_TEXT and _DIGIT.search(piece.text, max(piece.size - 6, 0))
        if ends_in_amount and (whole := _WHOLE.search(piece.text, max(piece.size - 25, 0))):
            before = pieces[number - 1] if number and not whole.start() else None
            _join(piece, whole, before, pieces[number + 1 : number + 6], language)


def _mark_struck_text(body: Node, language: str) -> None:
    """Put into words what a line through a price, a feature or a phrase says."""
    for node in body.elements():
        if node.tag in ("pre", "code") or not node.size:
            continue
        if node.style.struck or _is_named_old(node):
            _mark_struck(node, language)
        else:
            _mark_struck_text(node, language)


def billing_period(node: Node) -> str | None:
    """Return `monthly` or `yearly`, if an element's name or data says just one of them."""
    data = (f"{name} {value[:60]}" for name, value in node.attrs.items() if _DATA.match(name))
    hints = f"{node.names} {re.sub('(?<=[a-z])(?=[A-Z])', '-', ' '.join(data)).lower()}"
    monthly, yearly = _MONTHLY_NAME.search(hints), _YEARLY_NAME.search(hints)
    if bool(monthly) == bool(yearly):
        return None
    is_negated = re.search(r"show !|show \S+ ?!=", hints)  # x-show="!annual"
    return "monthly" if bool(monthly) != bool(is_negated) else "yearly"


def is_only_price(text: str) -> bool:
    """True for a price with nothing else, such as `$9` or `from 9 € per month`."""
    return len(text) < MAX_PRICE_LINE and has_amount(text) and not without_price(text)


def without_price(text: str) -> str:
    """Return the letters that are left when amounts, currencies and periods are taken out."""
    bare = pattern("price_words", "monthly_words", "yearly_words").sub("", _CURRENCY.sub(" ", text))
    return re.sub(r"[\W\d]", "", bare)


def _join(
    piece: Node, whole: re.Match[str], before: Node | None, after: list[Node], language: str
) -> None:
    """Join the amount that ends a piece, `whole`, with the sign, cents and period around it."""
    prefix, amount, mark, suffix = whole.groups("")
    parts = [piece]
    after = [each for each in after if _are_close(piece, each)]

    def take(wanted: re.Pattern[str]) -> str:
        if not after or not wanted.fullmatch(after[0].text):
            return ""
        parts.append(after.pop(0))
        return parts[-1].text

    has_symbol_before = before and _CURRENCY.fullmatch(before.text) and _are_close(piece, before)
    if before and has_symbol_before and not (prefix or suffix):
        parts.insert(0, before)
        prefix = before.text + " " * before.text[-1].isalpha()
    mark = mark or take(_DECIMAL_MARK)
    suffix = suffix or ("" if prefix or _starts_a_price(after, piece) else take(_CURRENCY))
    cents = _CENTS.fullmatch(after[0].text) if after else None
    if cents and not re.search(r"[.,]\d\d?$", amount) and (mark or cents[1] or _are_cents(after)):
        take(_CENTS)
        usual = "," if "." in amount else "." if "," in amount else words(language)["decimal_mark"]
        amount, mark = amount + (mark or cents[1] or usual) + cents[2], ""
        suffix = suffix or cents[3] or ("" if prefix else take(_CURRENCY))
    # A period in a block of its own would become a paragraph of its own.
    is_apart = after and after[0].block() is not piece.block()
    period = take(_period()) if is_apart and not billing_period(after[0].block()) else ""
    if not (prefix or suffix) or len(parts) == 1:
        return
    text = " ".join(filter(None, [prefix + amount, suffix])) + mark + f" {period}".rstrip()
    text = piece.text[: whole.start()] + text
    text = " " * parts[0].data[0].isspace() + text + " " * parts[-1].data[-1].isspace()
    for part in parts:
        part.set_text(text if part is piece else "")


def _starts_a_price(after: list[Node], piece: Node) -> bool:
    """True if the sign that follows a piece is closer to the next number."""
    holder = after[0].wrapper().parent if after[1:] and after[1].text[0].isdigit() else None
    return bool(holder and holder not in piece.ancestors())


@cache
def _period() -> re.Pattern[str]:
    return re.compile(rf"(/|{any_of('per_words')}) ?\w+( ?/ ?\w+)?\.?", re.I)


def _are_close(one: Node, other: Node) -> bool:
    """True if two pieces of text can belong to one price."""
    around = list(islice(one.ancestors(), 5))
    for depth, shared in enumerate(islice(other.ancestors(), 5)):
        if shared in around:
            between = around[: around.index(shared)] + list(islice(other.ancestors(), depth))
            apart = any(each.tag in (*CELLS, "li") or each.style.struck for each in between)
            return not apart and shared.tag != "body"
    return False


def _are_cents(after: list[Node]) -> bool:
    """True if the two digits after an amount are raised, small, named so, or count nothing."""
    holder = after[0].parent
    if holder is None or billing_period(holder):
        return False
    if any(each.tag in ("sup", "small", "sub") for each in islice(after[0].ancestors(), 2)):
        return True
    if holder.is_named(_CENTS_NAME):
        return True
    follows = after[1].text if after[1:] and after[1].block() is holder.block() else ""
    is_inline = holder.block() is not holder and not _CURRENCY.search(after[0].text)
    return is_inline and not without_price(follows) and "%" not in follows


def _is_named_old(node: Node) -> bool:
    """True if an element's class says that it holds a former price."""
    return node.is_named(_OLD_PRICE_NAME) and is_only_price(node.text)


def _mark_struck(node: Node, language: str) -> None:
    text, block = words(language), node.block()
    is_in_line = node.size < min(block.size, MAX_PRICE_LINE) and has_amount(node.text)
    if is_in_line or is_only_price(node.text) or _NUMBER.fullmatch(node.text):
        before = node.sibling(before=True)
        said = f"{before.text[-15:] if before and before.size < MAX_TEXT else ''} {node.text}"
        is_explained = pattern("old_price_words").search(said)
        node.set_text(f" {node.text if is_explained else text['old_price'].format(node.text)} ")
        return
    is_item = block.tag in ("li", "div") or (block.parent is not None and block.parent.tag == "li")
    is_feature = is_item and block.size == node.size and not has_amount(node.text)
    opening, _, closing = text["not_included" if is_feature else "struck_out"].partition("{}")
    pieces = list(node.pieces())
    pieces[0].set_text(f" {opening}{pieces[0].data.lstrip()}")
    pieces[-1].set_text(f"{pieces[-1].data.rstrip()}{closing} ")


def is_other_billing(hidden: Node) -> bool:
    """True if a hidden element is the other side of a monthly and yearly switch."""
    names_period = pattern("monthly_words", "yearly_words").search
    return bool(billing_period(hidden) or (has_amount(hidden.text) and names_period(hidden.text)))


def label_billing_periods(body: Node, language: str) -> None:
    """Say of each price of a monthly and yearly switch which side it is on."""
    nodes = (node for node in body.descendants() if node.attrs)
    sides = {node: period for node in nodes if (period := billing_period(node))}
    if len(set(sides.values())) < 2:
        return
    for piece in list(body.pieces()):
        is_price = piece.size <= MAX_PRICE_LINE and has_amount(piece.text)
        side = next((node for node in piece.ancestors() if is_price and node in sides), None)
        if side is None:
            continue
        line = side if side.size < piece.block().size else piece.block()
        if line.size < MAX_PRICE_LINE and not pattern(f"{sides[side]}_words").search(line.text):
            line.append(text_node(f" ({words(language)[f'{sides[side]}_billing']}) "))
