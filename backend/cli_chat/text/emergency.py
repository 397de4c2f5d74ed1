"""Emergency and crisis numbers, which a visitor gets whether or not the site has them."""

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.text.contacts import Phone
from cli_chat.text.links import Link
from cli_chat.text.quantities import Quantity
from cli_chat.text.values import Value

_BEST_KNOWN = {"911", "112", "999", "000", "988"}
# National lines for crises, poisoning and abuse, without a trunk prefix or a country code.
_LINES = {
    *("116117", "116123", "116111", "741741", "85258", "131114", "131126", "3114", "3919"),
    *("8002738255", "8002221222", "8007997233", "8006564673", "8006624357", "8334564566"),
    *("8001110111", "8001110222", "8082000247", "8001111", "1300224636", "800543354"),
    *("717003717", "915620420", "972394050"),
}
_SITES = {
    *("988lifeline.org", "crisistextline.org", "findahelpline.com", "befrienders.org", "3114.fr"),
    *("samaritans.org", "lifeline.org.au", "988.ca", "thehotline.org", "telefonseelsorge.de"),
    *("143.ch", "sos-amitie.com", "telefonodelaesperanza.org"),
}
_CALLING = lazy(r"\b(?:call|dial|ring|phone|text|\w*appel|compos|\w*ruf|wahl|llam|marc|marq)")
_EMERGENCY = lazy(
    r"emergenc|ambulan|police|polizei|policia|\bfire\b|\bnhs\b|urgen|samu|pompier|secours|notruf"
    r"|notfall|notarzt|rettung|feuerwehr|bombero"
)
_CRISIS = lazy(
    r"suicid|suizid|crisis|\bcrise|\bkrise|self.?harm|overdos|poison|giftnot|intoxic|toxicolog"
    r"|domestic (?:violence|abuse)|sexual assault|violences|violencia|gewalt|samaritans|lifeline"
    r"|seelsorge|dargebotene hand|sos amitie"
)
# The forms that national short codes take, such as 15, 111, 024, 995 and 811.
_SHORT_CODE = lazy(r"1\d{1,2}|0\d{1,2}|99\d|[2-8]11|116\d{3}")


def is_emergency_number(found: Value, sentence: str) -> bool:
    """True for a well-known line, and for a number that its sentence offers in a crisis.

    The word "emergency" frees only a short code: an emergency plumber's number is the site's own.
    """
    value, words = found.value, fold(sentence)
    if isinstance(value, Link):
        return value.host in _SITES
    if isinstance(value, Phone):
        return value.national in _LINES or bool(_CRISIS.search(words))
    if not (isinstance(value, Quantity) and value.unit is None):
        return False
    digits = found.text.replace(" ", "")
    is_offered = not value.noun or bool(_CALLING.search(words))  # as in a list: "Police: 110"
    if digits in _BEST_KNOWN or digits in _LINES:
        return is_offered or bool(_EMERGENCY.search(words) or _CRISIS.search(words))
    if _CRISIS.search(words) and digits.isdecimal() and len(digits) > 2:
        return True
    return bool(is_offered and _SHORT_CODE.fullmatch(digits) and _EMERGENCY.search(words))
