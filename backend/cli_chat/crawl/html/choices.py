"""A product's form as text: the sizes or colours on offer, and a button that says "Sold out"."""

import re
from collections import defaultdict
from itertools import islice

from cli_chat.crawl.html.tree import Node, element
from cli_chat.crawl.html.words import pattern, words
from cli_chat.text.money import has_amount

_PRODUCT_NAME = re.compile(r"variant|variation|swatch|product-(form|option)|attribute[_-]|cart/add")
_OTHER_FIELD = re.compile(
    r"quantity|qty|country|state\b|currency|locale|sort|orderby|rating|filter"
)
_UNAVAILABLE_NAME = re.compile(r"disabled|unavailable|sold-?out|out-?of-?stock")
_NEAR = 6  # ancestors


def write_choices(body: Node, language: str) -> bool:
    """Turn each of a product's lists into a line of text. Return True if it can be bought."""
    nodes = [node for node in body.descendants() if node.attrs or node.tag in ("button", "select")]
    buttons = [node for node in nodes if node.tag == "button" or node.get("type") == "submit"]
    buying = [
        each for each in buttons if pattern("buy_words", "sold_out_words").search(_label(each))
    ]
    near_button = {each for button in buying for each in islice(button.ancestors(), _NEAR)}
    labels = {node.get("for"): node for node in nodes if node.tag == "label" and node.get("for")}
    groups: defaultdict[Node, list[Node]] = defaultdict(list)
    firsts: dict[str, Node] = {}
    for node in nodes:
        if node.tag == "select":
            groups[node] = node.find_all("option")
        elif node.get("type") == "radio":
            groups[firsts.setdefault(node.get("name"), node)].append(node)
        elif node.tag == "button" and node.parent and _is_button_row(node.parent):
            groups[node.parent].append(node)
    for first, options in groups.items():
        if _is_product_s(first, options, labels, near_button):
            _write_group(first, options, labels, language)
    can_buy = bool(buying) and not _is_unavailable(buying[0]) and not _says_sold_out(buying[0])
    # WooCommerce marks a sold-out product in a list by its class alone.
    listed = (node for node in nodes if node.tag == "li" and "outofstock" in node.names)
    for node in [*filter(_says_sold_out, buying), *listed]:
        line = element("p", f"{words(language)['availability']}: {words(language)['out_of_stock']}")
        node.append(line) if node.tag == "li" else node.insert_before(line)
    return can_buy


def _label(control: Node) -> str:
    return control.text or control.get("aria-label") or control.get("title") or control.get("value")


def _says_sold_out(button: Node) -> bool:
    is_product_s = button.parent is not None and not _is_button_row(button.parent)
    return is_product_s and bool(pattern("sold_out_words").fullmatch(_label(button).strip("!. ")))


def _is_unavailable(node: Node) -> bool:
    is_disabled = "disabled" in node.attrs or node.get("aria-disabled") == "true"
    return is_disabled or node.is_named(_UNAVAILABLE_NAME)


def _is_button_row(node: Node) -> bool:
    return "swatch" in node.names or bool(node.names and pattern("choice_words").search(node.names))


def _is_product_s(
    field: Node, options: list[Node], labels: dict[str, Node], near_button: set[Node]
) -> bool:
    """True for a product's choice, and False for any other field, such as a list of countries."""
    name = f"{field.get('name')} {field.names} {field.get('autocomplete')}".lower()
    if _OTHER_FIELD.search(name):
        return False
    if field.tag == "select" and any(has_amount(each.text) for each in options):
        return True
    for node in (field, *islice(field.ancestors(), _NEAR)):
        if node in near_button or _PRODUCT_NAME.search(f"{name} {node.names} {node.get('action')}"):
            return True
        if node.tag == "form":
            return False
    title = _title(field, labels)
    return bool(pattern("choice_words").search(f"{name} {title.text if title else ''}"))


def _title(field: Node, labels: dict[str, Node]) -> Node | None:
    if field.tag == "select":
        return labels.get(field.get("id"))
    around = (each for each in islice(field.ancestors(), 4) if each.tag == "fieldset")
    return next((each.find("legend", within=5) for each in around), None)


def _write_group(first: Node, options: list[Node], labels: dict[str, Node], language: str) -> None:
    choices, shown = [], []
    for option in options:
        around = option.parent if option.parent and option.parent.tag == "label" else option
        label = labels.get(option.get("id"), around)
        shown.append(label)
        text = _label(label) or option.get("value")
        is_prompt = option.attrs.get("value") == "" or pattern("prompt_words").match(
            text.strip("- ")
        )
        is_marked = _is_unavailable(option) or _is_unavailable(label)
        if is_marked and not pattern("sold_out_words").search(text):
            text += f" ({words(language)['out_of_stock']})"
        choices += [text] if not is_prompt and any(map(str.isalnum, text)) else []
    if not choices:
        return
    title = _title(first, labels)
    name = (title.text if title else first.get("aria-label")).partition(":")[0].strip(" *")
    has_prices = any(map(has_amount, choices))
    line = f"{name}: " * bool(name) + ("" if has_prices else ", ".join(choices))
    place = shown[0] if first.tag == "input" else first
    place.insert_before(element("p", line))
    place.insert_before(items := Node("ul"))
    for choice in choices if has_prices else ():
        items.append(element("li", choice))
    for table in (each for each in islice(place.ancestors(), 4) if each.tag == "table"):
        table.attrs["role"] = "presentation" if title else ""
    for node in filter(None, (title, first, *shown)):
        node.remove()
