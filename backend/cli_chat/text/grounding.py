"""Decide which values of a reply nothing supports. docs/check.md gives the rules."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from math import log

from msgspec import Struct

from cli_chat.core.patterns import lazy
from cli_chat.core.text import CITATION, fold
from cli_chat.text.emergency import is_emergency_number
from cli_chat.text.evidence import Evidence, evidence_of
from cli_chat.text.inference import Premises, is_a_price
from cli_chat.text.sentences import sentences
from cli_chat.text.values import Value, find_values

_NO_CLAIM = lazy(rf"{CITATION.pattern}(?!\()|^[\s>#*]*\d{{1,2}}[.)]\s")
_MESSAGES_RECALLED = 3
_VALUES_RECALLED = 200
_MAX_WORKED_OUT = 12  # in one sentence; a model that loops must not make the check slow
_NEARLY_AS_CLOSE = 0.7
_CLAUSE_END = lazy(r"[;:—]|[,.]\s|\b(?:and|but|et|mais|und|aber|sondern|y|pero|sino)\b")
_THEIRS = (
    r"budget|presupuesto|\byou(?:'ve| have| were)? (?:mention|mean|said|saw|seen|paid|heard|ask"
    r"|told|charg|spen|quot)|\b(?:mentionn|erwahn|genannt|mencion)"
)
# The words around a price by which a reply denies it, or leaves it to the visitor.
_DISOWNED_BEFORE = lazy(
    rf"{_THEIRS}|\b(?:not|no|never|nothing|cannot|\w+n't|pas|aucune?|nicht|kein\w*|ningun\w*)\b"
    r"|\b(?:your|votre|ton|(?:ihr|dein)e?[mnrs]?|[st]u) (?:order|bill|invoice|basket|cart"
    r"|commande|facture|panier|bestell|rechnung|warenkorb|pedido|factura|carrito)"
    r"|\b(?:your|vos|ihre?n?|sus|under|below|within|above|over|than|exceeds?|instead of|moins de"
    r"|plus de|lieu de|non|unter|uber|statt|als|menos de|mas de)\W*$"
)
_DISOWNED_AFTER = lazy(
    rf"{_THEIRS}|^\W*(?:\w+ ){{0,3}}?(?:(?:is|are|was|does)(?: not|n't)|n'\w+ pas|no es)\b"
    r"|^\W*(?:\w+ ){0,5}nicht\b"  # German denies at the end of the clause
)


class Grounds(Struct, frozen=True):
    """All that may support the values of one reply."""

    passages: Sequence[str]
    instructions: Sequence[str] = ()
    asked: Sequence[str] = ()
    """The visitor's messages, oldest first."""
    answered: Sequence[str] = ()
    """The bot's earlier replies, oldest first."""
    today: date | None = None
    read_directory: Callable[[], Iterable[str]] = tuple
    """Gives texts with the site's contacts and addresses. They support nothing else."""


def claims_in(sentence: str) -> list[Value]:
    """Return the values that a sentence states. Citations and list marks are none."""
    return find_values(_NO_CLAIM.sub(lambda mark: " " * len(mark[0]), sentence))


def unsupported_in(reply: str, grounds: Grounds) -> list[Value]:
    """Return the values of any bot's reply that are in none of the passages, cited or not."""
    checker, everywhere = Checker(grounds), range(len(grounds.passages))
    return [
        found
        for line in reply.splitlines()
        for sentence in sentences(line)
        for found in checker.unsupported(
            sentence, [(each, everywhere) for each in claims_in(sentence)]
        )
    ]


class Checker:
    """Checks the sentences of one reply in order, since a sum may rest on an earlier figure."""

    def __init__(self, grounds: Grounds) -> None:
        self._grounds = grounds
        self._passages = [evidence_of(text) for text in grounds.passages]
        self._trusted = [evidence_of(text) for text in grounds.instructions]
        self._asked = [Evidence(text) for text in grounds.asked]
        self._answered = [Evidence(CITATION.sub("", text)) for text in grounds.answered]
        self._stated: list[Value] = []

    def trust(self, text: str) -> None:
        """Let a tool's result support the sentences that follow."""
        self._trusted.append(Evidence(text))

    def unsupported(
        self, sentence: str, claims: Sequence[tuple[Value, Sequence[int]]]
    ) -> list[Value]:
        """Return the claims that fail. Each comes with the places of the passages cited for it."""
        stated, unsaid, failed = list(self._stated), [], []
        for found, places in claims:
            cited = [self._passages[place] for place in places]
            if self._is_said(found, cited, sentence):
                stated.append(found)
            else:
                unsaid.append((found, cited))
        parsed = Evidence(sentence)
        for found, cited in unsaid[:_MAX_WORKED_OUT]:
            is_theirs = self._visitor_gave(found)
            if is_theirs and _is_disowned(found, sentence):
                continue
            if self._premises(parsed, cited, stated).imply(found, is_suggested=is_theirs):
                stated.append(found)
            else:
                failed.append(found)
        self._stated = list({each.value: each for each in stated}.values())[-_VALUES_RECALLED:]
        return failed + [found for found, _ in unsaid[_MAX_WORKED_OUT:]]

    def closest_passages(self, sentence: str, *, with_prices: bool) -> list[int]:
        """Return the places of the passages that share the most words with a sentence, if any."""
        stems = Evidence(" ".join([*self._grounds.asked[-1:], sentence])).stems
        shared = {
            place: stems & passage.stems
            for place, passage in enumerate(self._passages)
            if not with_prices or passage.has_prices
        }
        counts = Counter(stem for each in shared.values() for stem in each)
        weights = {stem: log((len(shared) + 1) / count) for stem, count in counts.items()}
        scores = {place: sum(map(weights.__getitem__, each)) for place, each in shared.items()}
        least = _NEARLY_AS_CLOSE * max(scores.values(), default=0)
        return [place for place, score in scores.items() if score and score >= least]

    def _is_said(self, found: Value, cited: Sequence[Evidence], sentence: str) -> bool:
        sources = [*cited, *self._trusted, *(self._passages if found.kind == "link" else ())]
        is_repeat = found.kind != "phone" and any(map(found.agrees_with, self._stated))
        if is_repeat or _in_any(found, sources):
            return True
        if self._visitor_gave(found):
            # Nor is a price ours because an earlier reply repeated it.
            return not is_a_price(found)
        if _in_any(found, self._answered) or is_emergency_number(found, sentence):
            return True
        return found.kind in ("link", "phone", "email") and _in_any(found, self._directory)

    def _visitor_gave(self, found: Value) -> bool:
        return _in_any(found, self._asked)

    def _premises(
        self, sentence: Evidence, cited: Sequence[Evidence], stated: Sequence[Value]
    ) -> Premises:
        recent = (found for each in self._answered[-_MESSAGES_RECALLED:] for found in each.values)
        ours = [each for each in recent if not (is_a_price(each) and self._visitor_gave(each))]
        return Premises(
            sentence=sentence,
            shown=[*ours, *stated],
            sources=[*cited, *self._trusted],
            asked=self._asked[-_MESSAGES_RECALLED:],
            today=self._grounds.today,
        )

    @cached_property
    def _directory(self) -> list[Evidence]:
        return [evidence_of(text) for text in self._grounds.read_directory()]


def _in_any(found: Value, sources: Iterable[Evidence]) -> bool:
    return any(each.supports(found) for each in sources)


def _is_disowned(found: Value, sentence: str) -> bool:
    before = _CLAUSE_END.split(fold(sentence[: found.start]))[-1]
    after = _CLAUSE_END.split(fold(sentence[found.end :]))[0]
    return bool(_DISOWNED_BEFORE.search(before) or _DISOWNED_AFTER.search(after))
