"""A product's form as text: the sizes or colours on offer, and a button that says "Sold out"."""

import re
from collections import defaultdict
from itertools import islice

from cli_chat.crawl.html.tree import TEXT, Node, element
from cli_chat.crawl.html.words import pattern, words
from cli_chat.text.money import has_amount

_PRODUCT_NAME = re.compile(r"variant|variation|swatch|product-(form|option)|attribute[_-]|cart/add")
_OTHER_FIELD = re.compile(
    r"quantit|qty|menge|cantidad|country|\b(state|land|pays|país)\b|currency|locale|sort(?!e)|orderby"
    r"|rating|filter"
)
_UNAVAILABLE_NAME = re.compile(r"disabled|unavailable|sold-?out|out-?of-?stock")
_BUY_NAME = re.compile(r"\b(buy|add-?to-?(cart|basket))\b")
_NEAR = 6  # ancestors


def write_choices(body: Node, language: str) -> bool:
    """Turn each of a product's lists into a line of text. Return True if it can be bought."""
    nodes = [node for node in body.descendants() if node.attrs or node.tag in ("button", "select")]
    buttons = [node for node in nodes if node.tag == "button" or node.get("type") == "submit"]
    sold_out = [each for each in buttons if pattern("sold_out_words").match(_label(each))]
    buying = [each for each in buttons if pattern("buy_words").search(_label(each))]
    links = [each for each in nodes if each.tag == "a" and each.is_named(_BUY_NAME)]
    near = {each for one in buying + sold_out + links for each in islice(one.ancestors(), _NEAR)}
    labels = {node.get("for"): node for node in nodes if node.tag == "label" and node.get("for")}
    groups: defaultdict[Node, list[Node]] = defaultdict(list)
    radios: dict[str, Node] = {}
    for node in nodes:
        if node.get("type") == "radio":
            groups[radios.setdefault(node.get("name"), node)].append(node)
        elif node.tag == "select" or _is_button_row(node):
            groups[node] = node.find_all("option", "button")
    note = words(language)["out_of_stock"]
    for field, options in groups.items():
        if _belongs_to_product(field, options, _title(field, labels), near):
            _write_group(field, options, labels, note)
            # A later list, such as the sizes, shows the stock of what is chosen in this one.
            chosen = [each.get("value") for each in options if "checked" in each.attrs]
            if chosen and options[1:] and len(note) < 60:
                note = f"{chosen[0][:60]}: {note}"
    # WooCommerce marks a sold-out product in a list by its class alone.
    listed = [node for node in nodes if node.tag == "li" and "outofstock" in node.names]
    for node in sold_out + listed:
        line = element("p", f"{words(language)['availability']}: {words(language)['out_of_stock']}")
        node.append(line) if node.tag == "li" else node.insert_before(line)
    return any(not _is_unavailable(button) for button in buying[:1])


def _label(control: Node) -> str:
    return control.text or control.get("aria-label") or control.get("title") or control.get("value")


def _is_unavailable(node: Node) -> bool:
    is_disabled = "disabled" in node.attrs or node.get("aria-disabled") == "true"
    return is_disabled or node.is_named(_UNAVAILABLE_NAME)


def _is_button_row(node: Node) -> bool:
    parts = node.elements() if node.first is not node.last else []
    if len(parts) < 2 or any(each.tag != "button" for each in parts[len(parts) > 2 :]):
        return False
    is_named = node.is_named(_PRODUCT_NAME) or node.is_named(pattern("choice_words"))
    return is_named and not pattern("buy_words", "control_words").search(node.text)


def _belongs_to_product(
    field: Node, options: list[Node], title: Node | None, near: set[Node]
) -> bool:
    """True for a product's choice, and False for any other field, such as a list of countries."""
    name = f"{field.get('name')} {field.names} {field.get('autocomplete')}".lower()
    name += f" {title.text.lower()}" if title else ""
    if _OTHER_FIELD.search(name):
        return False
    if field.tag == "select" and any(has_amount(each.text) for each in options):
        return True
    for node in (field, *islice(field.ancestors(), _NEAR)):
        if node in near or _PRODUCT_NAME.search(f"{name} {node.names} {node.get('action')}"):
            return True
        if node.tag == "form":
            return False
    return bool(pattern("choice_words").search(name))


def _title(field: Node, labels: dict[str, Node]) -> Node | None:
    """Return what names a list: its label, its legend, or the words that it opens with."""
    if field.tag == "input":
        around = (each for each in islice(field.ancestors(), 4) if each.tag == "fieldset")
        return next((each.find("legend", within=5) for each in around), None)
    before = field.sibling(before=True) if field.tag == "select" else field.elements()[0]
    is_title = before and before.tag in ("label", "span", TEXT) and before.size < 40
    return labels.get(field.get("id"), before if is_title else None)


def _write_group(field: Node, options: list[Node], labels: dict[str, Node], note: str) -> None:
    choices, shown = [], []
    for option in options:
        around = option.parent if option.parent and option.parent.tag == "label" else option
        shown.append(label := labels.get(option.get("id"), around))
        text = (_label(label) or option.get("value")).strip("- ")
        is_prompt = option.attrs.get("value") == "" or {"disabled", "selected"} <= {*option.attrs}
        if is_prompt or pattern("prompt_words").match(text) or not any(map(str.isalnum, text)):
            continue
        is_gone = _is_unavailable(option) or _is_unavailable(label)
        is_said = pattern("sold_out_words").search(text)
        choices.append(f"{text} ({note})" if is_gone and not is_said else text)
    title, place = _title(field, labels), shown[0] if field.tag == "input" else field
    place = place.parent if place.parent and place.parent.tag == "label" else place
    name = (title.text if title else field.get("aria-label")).partition(":")[0].strip(" *")
    priced = choices if any(map(has_amount, choices)) else []
    line = f"{name}: " * bool(name and choices) + ("" if priced else ", ".join(choices))
    place.insert_before(element("p", line))
    place.insert_before(items := Node("ul"))
    for choice in priced:
        items.append(element("li", choice))
    for table in (each for each in islice(place.ancestors(), 4) if title and each.tag == "table"):
        table.attrs["role"] = "presentation"
    for node in filter(None, (title, field, *shown)):
        node.remove()
