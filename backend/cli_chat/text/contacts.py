"""E-mail addresses and phone numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from cli_chat.core.patterns import lazy
from cli_chat.text.dates import find_dates
from cli_chat.text.found import Found, blanked
from cli_chat.text.money import find_amounts
from cli_chat.text.numbers import has_digit
from cli_chat.text.times import find_times

# Letters of scripts without spaces are left out: they would run on into the address.
_LETTER = r"[^\W_\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]"
EMAIL = lazy(
    rf"(?<!{_LETTER}){_LETTER}(?:{_LETTER}|[_.%+'-]){{0,63}}(?<!\.)"
    rf"@(?:(?:{_LETTER}|-){{1,63}}\.){{1,8}}(?:(?!\d){_LETTER}){{2,63}}"
)
_SPELT_SIGN = lazy(
    r" ?[(\[{](?:(?P<at>at|ät|@|arobase|arroba)|dot|punkt|point|punto)[)\]}] ?", re.I
)
_SPELT_EMAIL = lazy(
    rf"(?<![\w.+-])[\w.+-]{{1,64}}(?:{_SPELT_SIGN.pattern}[\w.-]{{0,63}}\w){{1,5}}", re.I
)
PHONE_SHAPE = lazy(
    r"""(?<![^\W_]) (?<!\d[.,:]) (?:\+[ ]?|\(\+?)? \d
    (?: (?:[^\S\n]?\(|\)[^\S\n]?-?|[ ][-/][ ]|[^\S\n]|[./\u2010-\u2013-])? \d){5,16}
    (?![^\W_]|[,:]\d)""",
    re.VERBOSE,
)
"""Digits as a phone number is laid out. `find_phones` decides which of them are one."""
POSTCODE = (
    r"\b[A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] ?\d[A-Z]\d\b"
    r"|(?:^|, |\b[A-Z]{1,2}-)(?!19\d\d |20\d\d )\d{4,5} [A-ZÀ-Ý]\w+"
)
"""A pattern for those of the USA, the UK and Canada, and for four or five digits before a town."""

_OTHER_NUMBER = lazy(
    r"""(?:(?:19|20)\d\d[-–/\ ]{0,3})+                            # years
    | [1-9]\d{0,2}(?:[\s.]\d{3})*[\s.]000 | \d+\.\d{1,2}         # a round or a decimal number
    | [1-9]\d*00\ ?[-–]\ ?[1-9]\d*00 | [1-9]\d{0,3}\ -\ \d{1,4}  # a range
    | \d\d?\.\d\d\ ?[-–]\ ?\d\d?\.\d\d | \d{5}-\d{4}             # hours, or a ZIP code
    | \d{1,3}(?:\.\d{1,3}){3}                                    # an IP address""",
    re.VERBOSE,
)
# The nearer of these two labels says what a number is.
_LABEL = lazy(
    r"""\b(?:(?P<phone>(?:tele|cell)?phone\w*|t[eé]l(?:[eé]\w+)?|call\w*|ring|dial|text|sms|fax
        |whatsapp|mobil\w*|cell|reach|portable|\w*appel\w*|joindre|joignable|handy\w*|\w*ruf\w*
        |erreich\w*|m[oó]vil|celular|ll[aá]m\w+|(?:my|mon|meine|mi)[ ]n[uú]m\w*)
    |order|invoice|ref(?:erence)?|r[eé]f[eé]rence|tracking|ticket|account|customer|booking|serial
        |member(?:ship)?|policy|case|code|id|sku|isbn|vat|siret|siren|commande|facture|client|suivi
        |dossier|bestell\w+|rechnung\w*|kunden\w*|auftrag\w*|sendung\w*|pedido|factura|cliente
        |referencia|seguimiento)\b""",
    re.VERBOSE | re.IGNORECASE,
)
# What may stand between "order" and its number.
_AFTER_A_LABEL = lazy(
    r"(?:[\s:#.°º*-]|\b(?:n[or]?|n[uú]m\w*|is|was|ist|lautet|est?|le|el)\b)*", re.I
)
_LABEL_REACH = 30
_MIN_DIGITS, _FULL_NUMBER, _MAX_DIGITS = 7, 9, 15


@dataclass(frozen=True, slots=True)
class Phone:
    """Equal with or without its country code or a trunk prefix."""

    national: str
    country_code: int | None = field(default=None, compare=False)


def find_emails(text: str) -> list[Found[str]]:
    """Return the e-mail addresses in a text. Their values are in lower case."""
    matches = EMAIL.finditer(text) if "@" in text else ()
    return [Found.at("email", match, match[0].casefold()) for match in matches]


def find_spelt_emails(text: str) -> list[Found[str]]:
    """Return the addresses that are written to elude robots, such as `info (at) shop.example`."""
    found = []
    for match in _SPELT_EMAIL.finditer(text) if _SPELT_SIGN.search(text) else ():
        address = _SPELT_SIGN.sub(lambda sign: "@" if sign["at"] else ".", match[0])
        if EMAIL.fullmatch(address):
            found.append(Found.at("email", match, address.casefold()))
    return found


def find_phones(text: str, region: str | None = None) -> list[Found[Phone]]:
    """Return the phone numbers in a text.

    An unlabelled run of digits counts only if it is a number of `region`, where that is given.
    """
    if not (has_digit(text) and PHONE_SHAPE.search(text)):
        return []
    others = [*find_emails(text), *find_dates(text), *find_times(text), *find_amounts(text)]
    # In "555 1234 - 9am" a range is found, but a phone number's own digits are never a part of one.
    matches = PHONE_SHAPE.finditer(blanked(text, (e for e in others if not e.text.isdigit())))
    found = (_phone_at(match, region) for match in matches)
    return [each for each in found if each]


def read_phone(written: str, region: str | None = None) -> Phone:
    """Return the value of something that is known to be a phone number."""
    digits = "".join(filter(str.isdecimal, written))
    is_international = written.lstrip("(").startswith(("+", "00"))
    if is_international or region:
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            given = f"+{written.lstrip('(+').removeprefix('00')}" if is_international else written
            number = phonenumbers.parse(given, region)
            if phonenumbers.is_possible_number(number):
                return Phone(str(number.national_number), number.country_code)
    return Phone(digits[1:] if len(digits) == 11 and digits[0] == "1" else digits.lstrip("0"))


def region_of(phone: Phone) -> str | None:
    """Return the country of a number that was written with its code, such as `CH`."""
    if phone.country_code is None:
        return None
    import phonenumbers

    number = phonenumbers.PhoneNumber(phone.country_code, int(phone.national))
    return phonenumbers.region_code_for_number(number)


def _phone_at(match: re.Match[str], region: str | None) -> Found[Phone] | None:
    written, start = match[0], match.start()
    if written.count("(") > written.count(")"):  # the bracket opens a remark
        cut = written.rindex("(")
        written, start = (written[:cut].rstrip(), start) if cut else (written[1:], start + 1)
    digits = sum(map(str.isdecimal, written))
    before = match.string[max(start - _LABEL_REACH, 0) : start]
    label = [None, *_LABEL.finditer(before.rpartition("\n")[2].rpartition(". ")[2] or before)][-1]
    is_labelled = bool(label and label["phone"])
    if not _MIN_DIGITS - is_labelled <= digits <= _MAX_DIGITS:
        return None
    if "+" not in written:
        is_in_a_code = before.endswith("#") or re.search(r"[^\W_]-\Z", before)
        if _OTHER_NUMBER.fullmatch(written) or (is_in_a_code and not is_labelled):
            return None
        # "About my order: 415 555 2671" is laid out as a phone number, and "order 24-10442" not.
        groups = len(re.findall(r"\d+", written))
        if label and not is_labelled:
            is_its_number = _AFTER_A_LABEL.fullmatch(label.string, label.end())
            may_be_phone = groups >= 3 or (digits >= _FULL_NUMBER and not is_its_number)
            if not (may_be_phone and _is_valid(written, region)):
                return None
        if groups == 1 and not is_labelled and not _is_valid(written, region):
            return None
    return Found("phone", written, start, read_phone(written, region))


def _is_valid(digits: str, region: str | None) -> bool:
    if region is None:
        return True
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(digits, region))
    except phonenumbers.NumberParseException:
        return False
