"""Numbers with what they measure or count: `14 days` and `2 weeks` are one value."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.text.found import Found
from cli_chat.text.numbers import NUMBER, NUMBER_START, SPACE, TO, read_number

# By base unit: how many of it each spelling stands for.
_SPELLINGS = {
    "%": {"1": "% percent pourcent prozent"},
    "second": {
        "1": "sec second seconds seconde secondes sekunde sekunden segundo segundos",
        "60": "min mins minute minutes minuten minuto minutos",
        "3600": "h hr hrs hour hours heure heures std stunde stunden hora horas",
        "86400": "day days jour jours tag tage tagen dia dias",
        "604800": "wk wks week weeks semaine semaines woche wochen semana semanas",
    },
    "month": {
        "1": "month months mois monat monate monaten mes meses",
        "12": "yr yrs year years an ans annee annees jahr jahre jahren ano anos",
    },
    "gram": {
        "0.001": "mg",
        "1": "g gram grams gramme grammes gramm gramos",
        "1000": "kg kilo kilos kilogram kilograms kilogramm",
    },
    "metre": {
        "0.001": "mm",
        "0.01": "cm",
        "1": "m metre metres meter meters metern metro metros",
        "1000": "km kilometre kilometres kilometer kilometers kilometros",
    },
    "litre": {"0.001": "ml", "0.01": "cl", "1": "l litre litres liter liters litro litros"},
    "megabyte": {"0.001": "kb", "1": "mb", "1000": "gb", "1000000": "tb"},
}
_IMPERIAL = {
    "gram": {"28.3495": "oz ounce ounces", "453.592": "lb lbs"},
    "metre": {
        "0.0254": "inch inches",
        "0.3048": "ft foot feet",
        "1609.344": "mile miles meilen millas",
    },
}
_UNITS = {
    word: (unit, Decimal(factor))
    for unit, rows in (*_SPELLINGS.items(), *_IMPERIAL.items())
    for factor, words in rows.items()
    for word in words.split()
}
# "3 business days", "3 jours ouvrés" and "3 Werktage" count days.
_KIND_OF_DAY = r"(?:(?i:business|working|calendar|full)[ ]|(?i:werk|arbeits|kalender))?"
_QUANTITY = lazy(
    rf"""{NUMBER_START}(?:(?P<low>{NUMBER}){TO})?
    (?P<last>(?P<number>{NUMBER})
      (?P<measure>\*{{0,2}}(?:{SPACE}|[-\u2011])?{_KIND_OF_DAY}(?P<word>%|[^\W\d_]{{1,30}}))?)""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Quantity:
    number: Decimal
    """In the base unit, if there is one."""
    unit: str | None = None
    written: Decimal = field(default=Decimal(0), compare=False)
    """The number before any conversion."""
    noun: str = field(default="", compare=False)
    """The word after the number, without case or accents."""

    @property
    def is_imperial(self) -> bool:
        return any(
            self.noun in words.split() for words in _IMPERIAL.get(self.unit or "", {}).values()
        )


def find_quantities(text: str) -> list[Found[Quantity]]:
    """Return each number in a text, with its unit if that is known. `6–8 weeks` gives two."""
    found = []
    for match in _QUANTITY.finditer(text):
        noun = fold(match["word"] or "")
        if noun == "an" and match["number"] != "1":  # "rufen Sie 112 an" counts no years
            noun = ""
        for digits, whole in ("low", "low"), ("number", "last" if noun in _UNITS else "number"):
            if match[digits] and (number := read_number(match[digits])) is not None:
                found.append(Found.at("quantity", match, quantity(number, noun), group=whole))
    return found


def quantity(number: Decimal, noun: str) -> Quantity:
    """Return so many of a thing, converted if the folded word `noun` is a unit."""
    unit, factor = _UNITS.get(noun, (None, Decimal(1)))
    return Quantity(number * factor, unit, number, noun)
