"""Find the phone numbers, addresses and opening hours that a page gives of its site."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote, urlsplit

from cli_chat.crawl.html.facts import Fact
from cli_chat.crawl.html.hours import has_time, is_hours
from cli_chat.crawl.html.tree import HEADINGS, SECTION, Node, element
from cli_chat.crawl.html.words import pattern
from cli_chat.text.contacts import EMAIL, PHONE_SHAPE, POSTCODE, find_phones
from cli_chat.text.links import MARKDOWN_LINK

_ADDRESS_NAME = re.compile(r"\b(address|adr|adresse)( |$)")
_MAP_LINK = re.compile(r"maps\.(google|app|apple)|/maps\b|openstreetmap")
_HOME = re.compile(r"/([a-z]{2}(-\w\w)?/?)?(index\.\w+)?")
_PHONE_ICON = re.compile(r"-(phone|telephone)\b")
_PLACE_ICON = re.compile(r"-(map-marker|map-pin|location-dot|geo-alt)\b")
_CONTACT_KINDS = ("phone", "email", "address")

Detail = tuple[str, str, str]
"""A fact's kind, value and label."""

_MENU = re.compile(r"^(\[[^\[\]\d]*\]\([^()\s]*\) ?){2,}")
_SPELT_AT = re.compile(r"(?i)(?<=\w) ?[(\[{](?:at|@)[)\]}] ?(?=\w)")
_SPELT_DOT = re.compile(r"(?i)(?<=\w) ?[(\[{](?:dot|punkt)[)\]}] ?(?=\w)")
_MAY_BE_HOURS = re.compile(r"(?i)^.{1,30}$|\d ?([:.]\d|[h–—-]|[ap]\.?m|uhr|to|bis|[aà] )")
_POSTCODE = re.compile(POSTCODE)
_SEPARATOR = re.compile(r" [|·•] |(?:(?<=\d{3})|(?<=[a-z]{4})(?<!\. [a-z]{4}))\. (?=[A-Z])")
NO_HEADING = "-"
MAX_LINE = 400
MAX_LABEL = 30
MAX_LINES = 150
_MIN_NOTE_WORDS = 3
_STREET_NAME = 12
"""The characters within which its capital comes, as in ` de la Paix`."""


def frame_facts(marked: list[Detail], markdown: str, source: str) -> list[Fact]:
    """Return all that a header or a footer says, apart from its menus."""
    return [Fact(*found, source, "frame") for found in _merged(marked, read_lines(markdown))]


def page_facts(marked: list[Detail], markdown: str, source: str) -> list[Fact]:
    """Return the contact details in a page's own text."""
    heading = re.search(r"(?m)^#+ (.{0,100})", markdown)
    path = unquote(urlsplit(source).path)
    about = f"{heading[1] if heading else ''} {path}"
    if pattern("legal_page_words").search(about):  # these name authorities and suppliers
        return []
    is_imprint = pattern("imprint_page_words").search(about)
    is_contact = pattern("contact_page_words").search(about)
    if is_imprint or is_contact or _HOME.fullmatch(path):
        read = read_lines(_without_third_parties(markdown))
        found = [each for each in _merged(marked, read) if each[0] in _CONTACT_KINDS]
        if is_imprint:  # the owner comes first
            found = list({each[0]: each for each in reversed(found)}.values())
        origin = "imprint" if is_imprint else "contact" if is_contact else "home"
        return [Fact(*each, source, origin) for each in found]
    lines = (line for line in markdown.split("\n") if "](tel:" in line or "](mailto:" in line)
    linked = (each for line in islice(lines, MAX_LINES) for each in contacts_in(line[:2_000])[0])
    return [Fact(*each, source) for each in (*marked, *linked)]


def shown_hours(markdown: str, source: str) -> list[Fact]:
    """Return the opening hours in a page's own text, which overrule those of JSON-LD."""
    found, heading, before, has_day = [], "", "", pattern("day_words").search
    names_hours = pattern("hours_words", "contact_page_words").search
    for line in markdown.replace("*", "").split("\n"):
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif len(line) < 200 and _MAY_BE_HOURS.search(line) and has_day(f"{before} {line}"):
            text = line.strip("-| ").replace(" | ", ": ")
            text = text if has_day(text) else f"{before}: {text}"
            is_named = names_hours(f"{heading} {text} {source}")
            says_more = re.search(r"[^\W\d]{4}", pattern("day_words").sub("", text))
            if is_hours(text) and (is_named or not says_more):
                found.append(Fact("hours", text, "", source))
        before = line.strip("#- :") if 0 < len(line) < MAX_LABEL else before * (not line)
    return found[:MAX_LABEL]


def marked_up(root: Node) -> list[Detail]:
    """Return the details that markup gives away: an `<address>`, a map link, a phone icon."""
    found: list[Detail] = []
    for node in root.descendants():
        if not (node.attrs or node.tag == "address") or node.size > MAX_LINE:
            continue
        target = node.get("href")
        if target.startswith(("tel:", "mailto:")) and not node.size:
            found += contacts_in(f"[]({target.partition('?')[0].replace(' ', '%20')})")[0]
        elif _is_address(node) and not node.inside("article", "address"):
            found += _address_in(node)
        elif not node.size and (node.is_named(_PHONE_ICON) or node.is_named(_PLACE_ICON)):
            line = next((each for each in node.ancestors() if each.size), root)
            if line.size < MAX_LINE / 3 and node.is_named(_PLACE_ICON):
                found += _address_in(line)
            elif line.size < MAX_LABEL and not line.find("a"):
                found += contacts_in(line.text, expects_phone=True)[0]
    return found[:MAX_LINES]


def scope_headings(frame: Node) -> None:
    """Make each column's heading end with its column, as a card's does."""
    for heading in frame.find_all(*HEADINGS):
        column = heading.wrapper().parent
        is_column = column and column.tag in ("div", "section", "nav")
        if column and is_column and column.text.startswith(heading.text):
            column.tag = SECTION
    frame.prepend(element("h1", NO_HEADING))


def _without_third_parties(markdown: str) -> str:
    """Return the text without its paragraphs about the site's host or regulator."""
    blocks = markdown.split("\n\n")[:MAX_LINES]
    named = [bool(pattern("third_party_words").search(block[:MAX_LINE])) for block in blocks]
    labels = (number for number, block in enumerate(blocks) if named[number] and len(block) < 60)
    introduced = {number + 1 for number in labels}
    kept = (each for at, each in enumerate(blocks) if not named[at] and at not in introduced)
    return "\n\n".join(kept)


def _merged(marked: list[Detail], read: Iterable[Detail]) -> list[Detail]:
    """Return the marked-up details, and then those from the text that are not part of one."""
    values = "\n".join(value for _, value, _ in marked)
    return [*marked, *(each for each in read if MARKDOWN_LINK.sub(r"\1", each[1]) not in values)]


def _is_address(node: Node) -> bool:
    marked = node.tag == "address" or node.get("itemprop") == "address"
    return marked or node.is_named(_ADDRESS_NAME) or bool(_MAP_LINK.search(node.get("href")))


def _address_in(node: Node) -> list[Detail]:
    lines = (piece.text.strip(", ") for piece in node.pieces())
    kept = [line for line in lines if line and not contacts_in(line)[0] and not line.endswith(":")]
    text = ", ".join(line for line in kept if not is_hours(line) and not is_other_number(line))
    is_address = any(map(str.isdigit, text)) and len(text.split()) > 2
    return [("address", text, "")] if is_address else []


@lru_cache(maxsize=32)  # most pages of a site have the same footer
def read_lines(markdown: str) -> tuple[Detail, ...]:
    found: list[Detail] = []
    heading = ""
    for block in markdown.split("\n\n")[:MAX_LINES]:
        if block.startswith("#"):
            heading = block.lstrip("# ").removeprefix(NO_HEADING)[: 2 * MAX_LABEL]
            continue
        for line in block.split("\n")[:MAX_LINES]:
            line = re.sub(r"^\s*(- |> |\| )|\*\*| \|$", "", line)
            line = _MENU.sub("", line) if "](tel:" not in line and "](mailto:" not in line else line
            is_row = block.startswith("|")
            for part in [line.replace(" | ", ": ")] if is_row else _SEPARATOR.split(line):
                _classify(_shortened(part.strip()), heading, found)
        # Not every footer has columns, so only hours go on past one block.
        heading = heading if pattern("hours_words").search(heading) else ""
    return tuple(each for each in dict.fromkeys(found) if each[0] != "other")


def _shortened(line: str) -> str:
    """Cut a line to MAX_LINE characters, never in the middle of a link."""
    if len(line) <= MAX_LINE:
        return line
    return re.sub(r"\[[^\[\]]*(\]\([^()]*)?$", "", line[:MAX_LINE]).rstrip()


def _classify(line: str, heading: str, found: list[Detail]) -> None:
    """Add what a line holds. A short line may go on with the address or the hours before it."""
    last_kind, last_value, last_label = found[-1] if found else ("", "", "")
    names_phone = pattern("phone_words").search(f"{heading} {last_value}"[-MAX_LABEL:])
    contacts, rest = contacts_in(line, expects_phone=bool(names_phone))
    unlinked = MARKDOWN_LINK.sub("", rest)
    text = MARKDOWN_LINK.sub(r"\1", rest).strip(" ,;:|–-")
    if not any(map(str.isalnum, text)):
        pass
    elif last_kind == "other" and is_hours(both := f"{last_value}: {text}") and not is_hours(text):
        found.append(("hours", both, ""))
    elif is_hours(text) or (has_time(text) and pattern("hours_words").search(heading)):
        found.append(("hours", text, "" if pattern("hours_words").search(heading) else heading))
    elif last_kind == "address" and not contacts and _continues_address(last_value, text):
        found[-1] = ("address", f"{last_value}, {text}", last_label)
    elif _is_street(text) or _is_place(text, heading):
        found.append(("address", text, ""))
    elif _is_note(unlinked, heading) and not (contacts and len(text.split()) < 8):
        is_copyright = "©" in line
        is_under_hours = pattern("hours_words").search(heading) and not (is_copyright or contacts)
        kind = "hours" if is_under_hours else "note"
        found.append((kind, line, "" if is_copyright or kind == "hours" else heading.rstrip(".:")))
    elif not contacts:
        found.append(("other", text, ""))
    found += contacts


def contacts_in(line: str, *, expects_phone: bool = False) -> tuple[list[Detail], str]:
    """Return the phone numbers and e-mail addresses in a line, and the rest of the line."""
    found: list[Detail] = []

    def take(kind: str, value: str, before: str) -> str:
        found.append((kind, value, _label(before)))
        return "|"

    def link(match: re.Match[str]) -> str:
        scheme, _, target = unquote(match["target"]).partition(":")
        label, before = match["label"], match.string[: match.start()]
        if scheme == "mailto" and (address := EMAIL.search(target)):
            return take("email", address[0], before)
        if scheme == "tel" and (number := PHONE_SHAPE.search(label) or PHONE_SHAPE.search(target)):
            return label if is_other_number(before + label) else take("phone", number[0], before)
        return match[0]

    def phone(match: re.Match[str]) -> str:
        before, number = match.string[: match.start()], match[0]
        is_named = expects_phone or pattern("phone_words").search(before[-MAX_LABEL:])
        is_shaped = number[0] in "+(0" or re.fullmatch(r"(1[.-])?(\d{3}[.-]){1,2}\d{4}", number)
        is_own = (is_named or is_shaped) and not is_other_number(before[-MAX_LABEL:])
        is_phone = is_own and not before.endswith("/") and find_phones(number)
        return take("phone", number, before) if is_phone else number

    rest = _SPELT_AT.sub("@", _SPELT_DOT.sub(".", MARKDOWN_LINK.sub(link, line)))
    if "@" in rest:
        rest = EMAIL.sub(lambda match: take("email", match[0], match.string[: match.start()]), rest)
    return found, PHONE_SHAPE.sub(phone, rest)


def _label(before: str) -> str:
    """Return the label before a detail, such as `Sales`. `Phone:` and sentences give none."""
    label = re.split(r"[|,)]", before)[-1].strip(" *-")
    is_label = label.endswith(":") and len(label) <= MAX_LABEL
    name = label.rstrip(":.* \xa0")
    says_nothing = pattern("phone_words").match(name) or re.fullmatch(r"(?i).|e?-?mail", name)
    return name if is_label and not says_nothing else ""


def is_other_number(before: str) -> bool:
    """True if the last word that names a number is `Fax`, `VAT` or the like."""
    names = pattern("phone_words", "other_number_words").findall(before)
    return bool(names and pattern("other_number_words").fullmatch(names[-1]))


def _is_street(text: str) -> bool:
    """True if a house number stands close to a word for a street, in either order."""
    for street in pattern("street_words").finditer(text) if len(text) < 160 else ():
        before, after = text[: street.start()], text[street.end() :]
        if re.search(r"(?<![\d©] )\b\d{1,5}\w?,? ((?:[A-Z\d][\w.'’-]* ){1,3}|bis )?$", before):
            # In lower case, its name follows: "7 rue du Moulin", but not "200 square metres".
            is_named = before.rstrip(", ")[-1:].isdigit() and not after[:_STREET_NAME].islower()
            return street[0][0].isupper() or is_named
        if street[0][0].isupper() and re.match(r"\.?( [\w'’]+){0,4}?,? \d{1,3}\w?(,|$)", after):
            return True
    return False


def _is_place(text: str, heading: str) -> bool:
    """True if a line has a postcode, or is introduced as an address."""
    if len(text) > 120 or "©" in text:
        return False
    is_introduced = pattern("address_words").match(text) and any(map(str.isdigit, text))
    is_sentence = "|" in text or re.search(r"\b[a-z]+ [a-z]+\b", text)
    is_under_heading = pattern("address_words").search(heading) and not is_sentence
    return bool(_POSTCODE.search(text) or is_introduced or is_under_heading)


def _continues_address(address: str, text: str) -> bool:
    """True if a line goes on with an address: a postcode and town, or a place's name."""
    if _POSTCODE.search(text):
        return not _POSTCODE.search(address) and len(text) < 60
    if _POSTCODE.search(address):  # only a country can follow
        return (
            text.isalpha() and text.istitle() and not _POSTCODE.search(address.rpartition(",")[0])
        )
    is_place = text.istitle() and len(text.split()) <= 3 and not re.search(r"[\d:©]", text)
    is_label = pattern("phone_words", "hours_words", "address_words").search(text)
    return is_place and address.count(",") < 3 and not is_label


def _is_note(unlinked: str, heading: str) -> bool:
    """True for a sentence or a registration number; False for a menu label or theme credit."""
    if pattern("credit_words").match(unlinked.strip()):
        return False
    count = len(re.findall(r"\w+", unlinked))
    has_context = any(map(str.isdigit, unlinked)) or (heading and "," in unlinked)
    return count >= _MIN_NOTE_WORDS or (count > 1 and bool(has_context))
