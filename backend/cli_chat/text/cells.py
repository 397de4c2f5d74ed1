"""A spreadsheet's cell as it is shown: Excel keeps `$49` and `20%` as numbers with a format."""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from cli_chat.core.patterns import lazy

_LITERAL = r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<sign>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
_SECTION = lazy(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')
_TOKEN = lazy(rf"{_LITERAL}|(?P<digits>(?i:general)|[#0?][#0?,.]*|\.[#0?]+)|(?P<plain>.)")
_CONDITION = lazy(r"\[[<>=]")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)  # a float has up to 309 digits


def as_shown(value: object, number_format: str | None) -> str:
    """Return a cell's text. A date is written by ISO 8601, which no reader can mistake."""
    sections = _SECTION.findall(number_format or "General")
    if value is None or (len(sections) > 3 and not any(sections)):  # `;;;` hides a cell
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}" if value.time() == time() else f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, time):
        return f"{value:%H:%M:%S}".removesuffix("" if value.second else ":00")
    if isinstance(value, timedelta):
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).strip()
    if _CONDITION.search(sections[0]):  # as for phone numbers; the last section is for all others
        sections = sections[-1:]
    is_special_zero = value == 0 and len(sections) > 2
    text = _formatted(Decimal(f"{abs(value):.15g}"), sections[2 if is_special_zero else 0])
    return f"-{text}" if value < 0 and text else text


def _formatted(number: Decimal, section: str) -> str:
    tokens = list(_TOKEN.finditer(section))
    plain = "".join(token["plain"] or "" for token in tokens)
    fields = [token["digits"] for token in tokens if token["digits"]]
    number = number.scaleb(2) if "%" in plain else number
    if "@" in plain or (len(fields) > 1 and re.search("[/Ee]", plain)):  # a fraction, or a power
        return f"{number:f}"
    written = iter(_in_groups(number, fields) if len(fields) > 1 else [_digits(number, *fields)])
    pieces = (
        next(written) if token["digits"] else next(filter(None, token.groups()), "")
        for token in tokens
    )
    return "".join(pieces).strip()


def _digits(number: Decimal, field: str = "General") -> str:
    if field.lower() == "general":
        return f"{number:f}"
    trimmed = field.rstrip(",")
    number = number.scaleb(-3 * (len(field) - len(trimmed)))  # each last comma is a thousand
    whole, _, fraction = trimmed.partition(".")
    rounded = number.quantize(Decimal(1).scaleb(-len(fraction)), context=_ROUNDING)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _in_groups(number: Decimal, fields: list[str]) -> list[str]:
    """Return a whole number's digits for a format such as `00 00 00`, filled from the right."""
    digits, groups = f"{number:.0f}".zfill(len("".join(fields).lstrip("#?"))), []
    for field in reversed(fields[1:]):
        digits, group = digits[: -len(field)], digits[-len(field) :]
        groups.append(group)
    return [digits, *reversed(groups)]
