"""Values that no source writes, but that follow from one: totals, counts and coming dates."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, combinations

from msgspec import Struct
from msgspec.structs import replace

from cli_chat.core.patterns import lazy
from cli_chat.core.text import CITATION, fold
from cli_chat.text import arithmetic
from cli_chat.text.arithmetic import differences, is_among, multiples, quotients, sums
from cli_chat.text.dates import Date, weekdays_in
from cli_chat.text.emergency import is_emergency_number
from cli_chat.text.evidence import Evidence
from cli_chat.text.found import blanked
from cli_chat.text.money import Amount
from cli_chat.text.numbers import with_digits
from cli_chat.text.quantities import Quantity, find_quantities
from cli_chat.text.values import Value

# The more figures may be combined, the likelier a wrong one comes out by chance.
_MAX_OPERANDS, _MAX_FACTORS, _FEW_PRICES = 8, 5, 3
_MAX_PRICES_READ = 100
_SMALL_COUNT = 10
_FEW_STEPS = 3  # as in "Option 2:", where no noun follows
_STEM = 4
_DAYS_AHEAD = 14
_HOUR = 3600
_CENT = Decimal("0.01")
_ADDS = lazy(
    r"\b(?:total\w*|(?:al)?together|both|combined|more|less|cheaper|difference|sav\w+|ensemble"
    r"|en tout|de plus|de moins|econom\w+|zusammen|\w*gesamt\w*|beide\w*|mehr|weniger|gunstiger"
    r"|unterschied|spar\w+|juntos|ambos|mas|menos|diferencia|ahorr\w+"
    r"|plus|sum[ae]?|summe|comes? to)\b"
)
_SCALES = lazy(
    r"discount|\boff\b|\bsav|\bsale|\btax|\bvat\b|\bfee|charge|deposit|\bcode|member|student"
    r"|reduc|remise|\bttc\b|\btva\b|frais|acompte|etudiant|rabatt|ermassig|brutto|mwst|steuer"
    r"|zuschlag|gebuhr|anzahlung|descuento|\biva\b|recargo|estudiante"
)
_ROUGHLY = lazy(
    r"(?:\b(?:about|around|roughly|approx\w*|nearly|almost|just (?:under|over)|environ|pres de"
    r"|presque|etwa|rund|ca|circa|knapp|gut|fast|ungefahr|un[oa]s|casi|aprox\w*"
    r"|(?:cerca|alrededor) de)|[≈~])\W*$"
)
_MAX_ROUNDING = Decimal("0.05")
# The ways to say "all day" and "all week". Any of them supports the figures in another.
_ALWAYS = (
    lazy(
        r"24 ?(?:h|heures)? ?(?:/|x|sur) ?(?:7|24)|24.(?:hours?|stunden|horas)|\b24 ?h\b|las 24"
        r"|round.the.clock|day (?:and|or) night|rund um die uhr|tag und nacht|jour et nuit",
        re.IGNORECASE,
    ),
    lazy(
        r"24 ?[/x] ?7|7 ?j(?:ours)? ?(?:/|sur) ?7|(?:7|seven|sieben|siete) (?:days|tage|días)"
        r" (?:a|per|die|pro|in der|de la|a la) (?:week|woche|semana)|every day|daily|täglich"
        r"|tous les jours|todos los días|rund um die uhr|round.the.clock"
        r"|\b(?:mon?|monday|montag|lun\w*)\W+(?:\w+ )?(?:so|sun|sunday|sonntag|dim\w*|domingo)\b",
        re.IGNORECASE,
    ),
)
_FREE = lazy(
    r"\bfree\b|\bno (?:\w+ )?(?:charge|fee|cost)|gratui|gratis|(?:sans|aucuns?|pas de) frais"
    r"|kosten(?:los|frei)|keine (?:kosten|gebuhr)|sin (?:coste|cargo)"
)
_WORDS_FOR_FACTORS = {
    12: lazy(r"\b(?:year|annu|annee|par an\b|jahr|ano\b|anual)"),
    7: lazy(r"\b(?:week\b|weekly|semaine|woche\b|semana)"),
    2: lazy(r"\b(?:both|couple|twice|half|moitie|beide|zweit|halfte|ambos|pareja|mitad)"),
}


def is_a_price(found: Value) -> bool:
    """True for an amount, and for a percentage, which may be a discount."""
    return found.kind == "amount" or _is_a_percentage(found)


class Premises(Struct, frozen=True):
    sentence: Evidence
    shown: Sequence[Value]
    """The supported values of this reply and of the last few."""
    sources: Sequence[Evidence]
    """What is cited or trusted."""
    asked: Sequence[Evidence]
    today: date | None

    def imply(self, found: Value, *, is_suggested: bool = False) -> bool:
        """True if the value follows. One that the visitor suggested must follow from ours alone."""
        if self._means_always(found) or (not is_suggested and self._is_rounded(found)):
            return True
        match value := found.value:
            case time():
                return self._is_an_end(found, value)
            case Date():
                return self._is_in_the_calendar(found, value)
            case Amount(number) if not number:
                return any(_FREE.search(fold(each.text)) for each in self.sources)
            case Amount(number):
                return self._is_a_total(found, number, is_suggested)
            case Quantity(number, "%"):
                totals = multiples(self._shown_prices(), self._factors(found))
                return is_among(number, arithmetic.percentages(totals))
            case Quantity():
                return (
                    self._is_a_small_count(value)
                    or self._is_a_measure(found, value)
                    or self._is_a_time_span(found, value)
                )
        return False

    def _means_always(self, found: Value) -> bool:
        """True for a figure of `24/7` if a source says as much, or beside a crisis line."""
        text = self.sentence.text
        idioms = [
            idiom
            for idiom in _ALWAYS
            if any(each.start() <= found.start < each.end() for each in idiom.finditer(text))
        ]
        return bool(idioms) and (
            all(any(idiom.search(each.text) for each in self.sources) for idiom in idioms)
            or any(is_emergency_number(each, text) for each in self.sentence.values)
        )

    def _is_rough(self, found: Value) -> bool:
        return bool(_ROUGHLY.search(fold(self.sentence.text[: found.start][-30:])))

    def _is_rounded(self, found: Value) -> bool:
        """True for `about 1.5 kg` from 1.47 kg, and for `8 km` from 5 miles."""
        value = found.value
        known = [*self._written(), *self.shown]
        if isinstance(value, Quantity) and value.unit and value.written:
            scale = value.number / value.written
            if not self._is_rough(found):
                known = [each for each in known if _is_imperial(each) != _is_imperial(found)]
        elif isinstance(value, Amount) and self._is_rough(found):
            scale = Decimal(1)
        else:
            return False
        target = (value.number / scale).normalize()
        slack = min(Decimal("0.5").scaleb(int(target.as_tuple().exponent)), target * _MAX_ROUNDING)
        return any(abs(each / scale - target) <= slack for each in _like(found, known))

    def _is_an_end(self, found: Value, value: time) -> bool:
        """True for the end of something whose start the sentence gives, and a source its length."""
        lengths = {
            each.number
            for source in (*self._written(), *self.shown)
            for each in source.readings
            if isinstance(each, Quantity) and each.unit == "second"
            # "1h30" may be a length, but "9h" is far likelier a time.
            if source.kind == "quantity" or each.number < 5 * _HOUR
        }
        return any(_seconds(value) - start in lengths for start in self._times_before(found))

    def _is_a_time_span(self, found: Value, value: Quantity) -> bool:
        """True for the time between two times just given, or for its hours or its minutes."""
        spans = (abs(a - b) for a, b in combinations(self._times_before(found), 2))
        return value.unit == "second" and any(
            value.number in (span, span % _HOUR, span - span % _HOUR) for span in spans
        )

    def _times_before(self, found: Value) -> set[int]:
        """Return the supported times that stand before a value in its sentence, in seconds."""
        shown = {each.value for each in self.shown}
        return {
            _seconds(each.value)
            for each in self.sentence.values
            if isinstance(each.value, time) and each.value in shown and each.start < found.start
        }

    def _is_a_total(self, found: Value, target: Decimal, is_suggested: bool) -> bool:
        if not self._is_rough(found) and target < 10**15:
            target = target.quantize(_CENT)
        # A percentage that the reply does not show counts only where it speaks of one.
        written = self._written() if _SCALES.search(fold(self._context())) else []
        percents = _last(_number(v) for v in (*written, *self.shown) if _is_a_percentage(v))
        return any(
            is_among(target, arithmetic.with_percents(totals, percents))
            for totals in self._totals(found, is_suggested)
        )

    def _totals(self, found: Value, is_suggested: bool) -> Iterator[set[Decimal]]:
        """Yield what may be worked out. Prices that the reply does not show allow the least."""
        shown, factors = _last(_like(found, self.shown)), self._factors(found)
        unshown = _like(found, self._written())[:_MAX_PRICES_READ]
        both = _last([*unshown, *shown])
        yield multiples(shown, factors) | quotients(shown, factors)
        at_hand = self._factors(found, recalled=False)
        yield multiples(unshown, at_hand) | quotients(both, at_hand)
        free = both if _ADDS.search(fold(self._context())) else shown
        yield sums(free, factors) | differences(free, factors)
        if len(both) <= _FEW_PRICES:
            yield sums(both, at_hand)
        for own in [] if is_suggested else _like(found, self._asked_values())[-2:]:
            yield {own, *(total for each in both for total in (own + each, abs(own - each)))}

    def _is_a_measure(self, found: Value, value: Quantity) -> bool:
        """Work out `3 days` from other durations, or from a price and its multiple."""
        prices = {_number(v) for v in (*self._written(), *self.shown) if v.kind == "amount"}
        totals = {_number(each) for each in self.sentence.values if each.kind == "amount"}
        if value.written != 1 and totals & {price * value.written for price in prices}:
            return True
        known = (each.value for each in (*self._asked_values(), *self.shown))
        operands = _last(
            each.number
            for each in known
            if isinstance(each, Quantity)
            and each.unit == value.unit
            # Numbers of different things do not add up.
            and (value.unit or each.noun[:_STEM] in (value.noun[:_STEM], ""))
        )
        factors = self._factors(found)
        return value.number in multiples(operands, factors) | sums(operands, ()) | differences(
            operands, ()
        )

    def _is_a_small_count(self, value: Quantity) -> bool:
        """True for "3 plans", which the model may have counted, unless the source counts plans."""
        if value.unit or value.number > _SMALL_COUNT or value.number % 1:
            return False
        if value.number == 1 or len(value.noun) < _STEM:
            return value.number <= _FEW_STEPS
        counted = (find_quantities(with_digits(each.text)) for each in self.sources)
        return all(each.value.noun[:_STEM] != value.noun[:_STEM] for each in chain(*counted))

    def _is_in_the_calendar(self, found: Value, day: Date) -> bool:
        """True for a day of the next two weeks, and for a source's day with its year filled in."""
        today = self.today
        if today is None or day.year not in (None, today.year, today.year + 1):
            return False
        for ahead in range(_DAYS_AHEAD + 1):
            then = today + timedelta(ahead)
            is_named = ahead < 2 or then.weekday() in weekdays_in(self.sentence.words)
            if is_named and (then.month, then.day) == (day.month, day.day):
                return True
        yearless = replace(found, value=replace(day, year=None), other_readings=())
        written = (value for each in (*self.sources, *self.asked) for value in each.values)
        return any(map(yearless.agrees_with, written))

    def _factors(self, target: Value, *, recalled: bool = True) -> list[Decimal]:
        """Return the counts that the visitor or the reply gave, such as 3 for `three nights`.

        Without `recalled`, those of the bot's earlier sentences are left out.
        """
        texts = [*self.asked, self.sentence]
        counted = [each.value for each in self.shown if recalled]
        for each in texts:
            others = (found for found in each.values if found.kind != "quantity")
            prose = CITATION.sub("", blanked(each.text, others))
            counted += (found.value for found in find_quantities(with_digits(prose)))
        # Days times days are no days.
        own_noun = target.value.noun if isinstance(target.value, Quantity) else None
        numbers = [
            each.written
            for each in counted
            if isinstance(each, Quantity)
            and each.unit != "%"
            and each != target.value
            and not (each.unit and each.noun == own_noun)
        ]
        context = fold(self._context())
        numbers += (Decimal(n) for n, words in _WORDS_FOR_FACTORS.items() if words.search(context))
        return _last((each for each in numbers if each not in (0, 1)), _MAX_FACTORS)

    def _shown_prices(self) -> list[Decimal]:
        return _last(_number(each) for each in self.shown if each.kind == "amount")

    def _written(self) -> list[Value]:
        return [value for each in self.sources for value in each.values]

    def _asked_values(self) -> list[Value]:
        return [value for each in self.asked for value in each.values]

    def _context(self) -> str:
        return " ".join(each.text for each in (*self.asked[-1:], self.sentence))


def _is_a_percentage(found: Value) -> bool:
    return isinstance(found.value, Quantity) and found.value.unit == "%"


def _is_imperial(found: Value) -> bool:
    return isinstance(found.value, Quantity) and found.value.is_imperial


def _seconds(value: time) -> int:
    return value.hour * _HOUR + value.minute * 60


def _number(found: Value) -> Decimal:
    assert isinstance(found.value, Amount | Quantity)
    return found.value.number


def _like(found: Value, others: Iterable[Value]) -> list[Decimal]:
    """Return the numbers of those in the same currency or unit, each once."""
    units = _units(found)
    return list(dict.fromkeys(_number(each) for each in others if units & _units(each)))


def _units(found: Value) -> set[str]:
    if isinstance(found.value, Quantity):
        return {found.value.unit or ""}
    return {each.currency for each in found.readings if isinstance(each, Amount)}


def _last(numbers: Iterable[Decimal], count: int = _MAX_OPERANDS) -> list[Decimal]:
    return list(dict.fromkeys(reversed([*numbers])))[:count]
