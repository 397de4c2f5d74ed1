"""What can be worked out from a few figures: multiples, sums, differences and discounts."""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import combinations, product

Numbers = Collection[Decimal]


def multiples(operands: Numbers, factors: Numbers) -> set[Decimal]:
    """Return each operand, alone and times one or two of the factors."""
    times = [Decimal(1), *factors, *(a * b for a, b in combinations(factors, 2))]
    return {operand * factor for operand in operands for factor in times}


def sums(operands: Numbers, factors: Numbers) -> set[Decimal]:
    """Return the sums of two multiples, of three operands, and of all."""
    threes = (a + b + c for a, b, c in combinations(operands, 3))
    return {*(a + b for a, b in _pairs(operands, factors)), *threes, sum(operands, Decimal(0))}


def differences(operands: Numbers, factors: Numbers) -> set[Decimal]:
    return {abs(a - b) for a, b in _pairs(operands, factors)}


def quotients(operands: Numbers, factors: Numbers) -> set[Decimal]:
    return {operand / factor for operand in operands for factor in factors}


def with_percents(totals: Numbers, percents: Numbers) -> set[Decimal]:
    """Return each total as it is, with each percentage off or added, and that part of it."""
    shares = [percent / 100 for percent in percents]
    scales = [Decimal(1), *(scale for share in shares for scale in (share, 1 - share, 1 + share))]
    return {total * scale for total in totals for scale in scales}


def percentages(totals: Numbers) -> set[Decimal]:
    """Return what percentage one total is of another, and how much more or less."""
    pairs = combinations(sorted(set(totals) - {0}), 2)
    return {100 * share for a, b in pairs for share in (a / b, 1 - a / b, b / a - 1)}


def is_among(target: Decimal, results: Iterable[Decimal]) -> bool:
    """True if a result rounds to the target, at the last digit that the target shows."""
    half_a_digit = Decimal("0.5").scaleb(min(int(target.as_tuple().exponent), 0))
    return any(abs(result - target) <= half_a_digit for result in results)


def _pairs(operands: Numbers, factors: Numbers) -> Iterator[tuple[Decimal, Decimal]]:
    times = list(product([Decimal(1), *factors], repeat=2))
    return ((a * m, b * n) for a, b in combinations(operands, 2) for m, n in times)
