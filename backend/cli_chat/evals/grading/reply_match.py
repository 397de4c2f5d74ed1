"""Compare a reply with the expected one, with no model: its words, figures, names and negations.

docs/evaluation.md has the measured error rates. Each language's words are in its locale.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from cli_chat.core.text import CITATION
from cli_chat.evals.grading.clauses import ADDRESS, SENTENCE_END, TOKEN, Clause, Vocabulary
from cli_chat.knowledge.terms import words
from cli_chat.site.locales import Locales

_MARKUP = re.compile(r"^[ \t]*\d+[.)] |[*`]|(?<=\d):00\b", re.M)
_AFTERNOON = re.compile(r"\b(1[01]|0?[1-9])(:\d\d)? ?p\.?m\b", re.I)


class ReplyMatch:
    """How an actual reply stands to the expected reply to a query."""

    def __init__(
        self,
        expected: str,
        actual: str,
        language: str,
        query: str = "",
        locales: Locales | None = None,
    ) -> None:
        locales = locales or Locales()
        language = locales.detect(f"{expected} {query}", language) or language
        self._words = Vocabulary(locales[language], language)
        self._query = _plain(query)
        self._expected, self._actual = _on_one_clock(_plain(expected), _plain(actual))
        self._expected_clauses = self._words.clauses(self._expected, self._query)
        self._actual_clauses = self._words.clauses(self._actual, self._query)
        self._meanings = [
            *map(self._words.meanings_in, (self._expected, self._actual, self._query))
        ]

    def shared_words(self) -> float:
        """The share of the expected content words that the reply holds. A fact counts twice.

        The query's own words count only after a yes or a no, or if there are no others: a reply
        need not repeat them, and repeating them says nothing.
        """
        expected, actual, asked = self._meanings
        implied = [clause for clause in self._expected_clauses if clause.is_implied]
        if implied and implied == self._expected_clauses:
            return float(bool(self._counterparts(implied[0], self._actual_clauses)))
        if not expected:
            same = set(words(self._expected)) or {self._expected.strip()}
            return len(same & {*words(self._actual), self._actual.strip()}) / len(same)
        wanted = expected if implied else expected - asked or expected
        names = self._words.meanings_in(" ".join(self._words.names(self._expected)))
        facts = {word for word in wanted if word[0].isdigit() or word in names}
        return (len(wanted & actual) + len(facts & actual)) / (len(wanted) + len(facts))

    def contradiction(self) -> str | None:
        """The first way in which the reply says something else, as a sentence."""
        rules = (
            self._missing_details,
            self._wrong_figures,
            self._outdated_prices,
            self._wrong_bounds,
            self._wrong_names,
            self._swaps,
            self._negations,
            self._added_or_dropped_negations,
        )
        return next((reason for rule in rules for reason in rule()), None)

    def _missing_details(self) -> Iterator[str]:
        """A wrong price is one word in thirty, and a wrong answer."""
        addresses = set(ADDRESS.findall(self._actual.lower()))
        missing = [a for a in ADDRESS.findall(self._expected) if a.lower() not in addresses]
        expected, actual = map(self._words.figures_in, (self._expected, self._actual))
        # A figure that the query gave may go unsaid, unless the reply has another.
        given = self._words.figures_in(self._query) if set(actual) <= set(expected) else []
        present = {*actual, *given}
        if missing := [*missing, *(each for each in expected if each not in present)]:
            yield f"The answer lacks {', '.join(dict.fromkeys(missing))} from the expected one."

    def _wrong_figures(self) -> Iterator[str]:
        """The right figure, but in another unit or for another thing."""
        expected, actual = map(self._words.units_in, (self._expected, self._actual))
        new = actual.keys() - expected.keys()
        for (kind, unit), (other_kind, other) in product(expected - actual, sorted(new)):
            if kind == other_kind:
                yield f"The answer has {other} in place of {unit}."
        given = [each for clause in self._actual_clauses for each in self._words.figures(clause)]
        for clause in self._expected_clauses:
            subject = {word for word in clause.meanings if not word[0].isdigit()}
            for figure in self._words.figures(clause):
                alike = [each for each in given if figure.has_units_of(each)]
                same = [each.clause for each in alike if each.value == figure.value]
                if not same and any(each.value == figure.value for each in given):
                    yield f"The answer has {figure.value} in another unit than {clause.text!r}."
                for rival in alike if same and figure.units else ():
                    is_nearer = all(
                        _overlap(subject, rival.clause) > _overlap(subject, c) for c in same
                    )
                    names_another = all(c.meanings.keys() - clause.meanings.keys() for c in same)
                    if rival.units and is_nearer and names_another:
                        yield f"The answer has {rival.value} in place of {figure.value}."

    def _outdated_prices(self) -> Iterator[str]:
        """The expected price is there, but only as the one that no longer holds."""
        expected, actual = (
            set(self._words.figures_in(self._words.without_old_prices(text)))
            for text in (self._expected, self._actual)
        )
        if actual - expected:
            for price in sorted((expected - actual) & set(self._words.figures_in(self._actual))):
                yield f"The answer gives {price} as a former price."

    def _wrong_bounds(self) -> Iterator[str]:
        """At most 16, where at least 16 was expected."""
        for clause in self._expected_clauses:
            nearest = self._counterparts(clause, self._actual_clauses)
            found = {bound for other in nearest for bound in self._words.bounds(other)}
            for figure, is_upper in sorted(self._words.bounds(clause) - found):
                if (figure, not is_upper) in found:
                    yield f"The answer has the other side of {figure} than {clause.text!r}."

    def _wrong_names(self) -> Iterator[str]:
        meanings_in, (expected, actual, asked) = self._words.meanings_in, self._meanings
        known, names = expected | asked, self._words.names(self._expected)
        new_names = [name for name in self._words.names(self._actual) if meanings_in(name) - known]
        for name in names:
            if meanings_in(name) - actual and (new_names or meanings_in(name) - asked):
                yield f"The answer lacks the name {name}."
        full_names = self._words.name_pairs(self._actual)
        for first, last in sorted(self._words.name_pairs(self._expected) - full_names):
            if any(a == first for a, _ in full_names) and any(b == last for _, b in full_names):
                yield f"The answer lacks the name {first} {last}."
        # A sentence's first word, or one such as "May", is a name if another takes its place.
        places = {
            place: word for word, place in _capitalised(self._actual) if meanings_in(word) - known
        }
        is_brief = not names and len(SENTENCE_END.split(self._actual.strip())) == 1
        for word, place in _capitalised(self._expected):
            if meanings := meanings_in(word):
                rivals = (
                    [places.get(place), *(new_names if is_brief else ())]
                    if meanings - actual
                    else []
                )
            else:
                rivals = (
                    [places.get(place)] if place[0] and word not in self._actual.split() else []
                )
            for rival in filter(None, rivals) if word not in rivals else ():
                yield f"The answer has {rival} in place of {word}."

    def _swaps(self) -> Iterator[str]:
        """The same words around another name or figure, though the right one is elsewhere."""
        found = defaultdict(set)
        for fact, context in self._words.facts_in_context(self._actual):
            found[context].add(fact)
        expected = list(self._words.facts_in_context(self._expected))
        listed = {fact for fact, _ in expected if not fact[0].isdigit()}  # in any order
        for fact, context in expected:
            if fact not in found[context] and (rivals := found[context] - listed):
                yield f"The answer has {min(rivals)} in place of {fact}."

    def _negations(self) -> Iterator[str]:
        expected = {pair for clause in self._expected_clauses for pair in clause.meanings.items()}
        shared = expected & {pair for c in self._actual_clauses for pair in c.meanings.items()}
        for clause in self._expected_clauses:
            nearest = self._counterparts(clause, self._actual_clauses)
            agreeing = [other for other in nearest if not _disagree(clause, other, shared)]
            # The rest of it may be denied apart: "in transit, but not at rest".
            rest = clause.meanings.keys() - {word for each in agreeing for word in each.meanings}
            denials = [
                other
                for other in self._actual_clauses
                if other.negated and not (other.is_implied or clause.is_implied)
                if other.meanings.keys() <= clause.meanings.keys() and rest & other.meanings.keys()
                if _disagree(clause, other, shared)
            ]
            for other in denials if agreeing else [*nearest, *denials]:
                yield f"The answer contradicts {clause.text!r}: {other.text!r}."

    def _added_or_dropped_negations(self) -> Iterator[str]:
        """The same words with and without it, even in a clause that has another negation."""
        expected, actual = map(self._words.negation_at_gaps, (self._expected, self._actual))
        for gap, negated in expected.items():
            if negated.isdisjoint(actual.get(gap, negated)):
                change = "drops" if True in negated else "adds"
                yield f"The answer {change} a negation in {' '.join(filter(None, gap))!r}."

    @staticmethod
    def _counterparts(clause: Clause, others: Sequence[Clause]) -> list[Clause]:
        """Those that share most of its words, if that is enough to be about the same thing."""
        most = max((_overlap(clause.meanings, other) for other in others), default=0)
        nearest = [other for other in others if _overlap(clause.meanings, other) == most]
        is_loose = clause.is_implied or all(other.is_implied for other in nearest)
        return nearest if most and 2 * most >= len(clause.meanings) + is_loose else []


def _plain(text: str) -> str:
    return _MARKUP.sub("", CITATION.sub("", text)).replace("’", "'").replace(" – ", ", ")


def _on_one_clock(expected: str, actual: str) -> tuple[str, str]:
    """If only one of them says 8 pm and the other has 20, that is 20 in both."""

    def converted(text: str, other: str) -> str:
        def hour(time: re.Match[str]) -> str:
            late = f"{int(time[1]) + 12}{time[2] or ''}"
            return late if re.search(rf"\b{late}\b", other) else time[0]

        return text if _AFTERNOON.search(other) else _AFTERNOON.sub(hour, text)

    return converted(expected, actual), converted(actual, expected)


def _capitalised(text: str) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each word with a capital, and the words on either side of it."""
    for sentence in SENTENCE_END.split(text):
        tokens = ["", *TOKEN.findall(sentence), ""]
        for before, word, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if word[0].isupper():
                yield word, (before, after)


def _overlap(meanings: Iterable[str], clause: Clause) -> int:
    return sum(each in clause.meanings for each in meanings)


def _disagree(one: Clause, other: Clause, shared: set[tuple[str, bool]]) -> bool:
    """Not included agrees with excluded, and "no support" with "support is unavailable".

    A meaning that is `shared` by both replies, as "free" may be, stands for no negation.
    """
    if any(other.meanings.get(word, plain) != plain for word, plain in one.meanings.items()):
        return one.negated == other.negated
    denial, claim = (one, other) if one.negated else (other, one)
    may_deny = any(
        not plain and word not in denial.meanings and (word, plain) not in shared
        for word, plain in claim.meanings.items()
    )
    return one.negated != other.negated and not may_deny
