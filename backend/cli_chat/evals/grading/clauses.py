"""Read a text into clauses, figures and names, with the word lists of its locale."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from cli_chat.core.text import fold, shorten
from cli_chat.evals.grading.checks import FIGURE, plain_figure
from cli_chat.knowledge.terms import stem, words
from cli_chat.site.locales import Locale

ADDRESS = re.compile(r"https?://[^\s<>)\]]*[\w/]|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]*\w")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
TOKEN = re.compile(rf"{FIGURE.pattern}|[$€£¥%]|[^\W\d_]+(?:'[^\W\d_]+)*|[,;:()—]", re.VERBOSE)
_PRICE = r"[$€£¥] ?\d[\d.,]*|\d[\d.,]*\s?[$€£¥]"
_UNIT_REACH = 5
# They turn a word into its opposite, and leave the rest of its clause alone.
_NEGATED_WORD = re.compile(r"non(?!e)(\w{4,})|(?:un|dis)(\w{3,}(?:able|ed))")


@dataclass(frozen=True, slots=True)
class Clause:
    tokens: list[str]
    """Folded, with numbers in digits."""
    meanings: dict[str, bool]
    """Its content words. False for one that is the opposite of its meaning, as `excluded` is."""
    negated: bool
    is_implied: bool = False
    """It is the question, which a bare yes or no answers."""

    @property
    def text(self) -> str:
        return shorten(" ".join(self.tokens), 80)


@dataclass(frozen=True, slots=True)
class Quantity:
    clause: Clause
    value: str
    units: dict[int, str]
    """By their kind: a currency, a period, a size."""

    def has_units_of(self, other: "Quantity") -> bool:
        return all(other.units.get(kind, unit) == unit for kind, unit in self.units.items())


class Vocabulary:
    """Reads text with the word lists of one language."""

    def __init__(self, locale: Locale, language: str) -> None:
        self._locale, self._language = locale, language
        self._plain_negations = locale.word_set("negation") | locale.word_set("no")
        self._negations = locale.word_set("negation") | locale.word_set("denial")
        self._yes, self._no = locale.word_set("yes"), locale.word_set("no")
        self._breaks = locale.word_set("clause_break")
        self._dates = {each.removesuffix("s") for each in locale.word_set("dates")}  # on Mondays
        self._skipped = (
            locale.function_words | self._negations | self._yes | self._no | self._breaks
        )
        numbers = self._list("numbers")
        self._digits = {word: group[0] for group in numbers for word in group[1:]}
        self._meanings = {
            stem(word, language): (stem(group[0], language), True)
            for group in self._list("synonyms")
            for word in group
        }
        for word, *opposites in self._list("opposites"):
            meaning = self._meaning(word)[0]
            self._meanings |= {stem(each, language): (meaning, False) for each in opposites}
        self._units = {
            name: (kind, unit.split("/")[0])
            for kind, group in enumerate(self._list("units"))
            for unit in group
            for name in unit.split("/")
        }
        self._idioms = re.compile(self._pattern("not_a_denial"))
        self._denials = re.compile(self._pattern("denial"))
        self._bounds = {
            is_upper: re.compile(rf"{self._pattern(name)} (?:[$€£¥] )?(\d\S*)")
            for is_upper, name in ((False, "lower_bound"), (True, "upper_bound"))
        }
        self._old_price = re.compile(rf"{self._pattern('old_price')}:? (?:{_PRICE})")

    def meanings_in(self, text: str) -> set[str]:
        return set(self._meanings_of(self._tokens(text)))

    def figures_in(self, text: str) -> list[str]:
        return [each for each in self._tokens(ADDRESS.sub("", text)) if each[0].isdigit()]

    def units_in(self, text: str) -> Counter[tuple[int, str]]:
        return Counter(self._units[each] for each in self._tokens(text) if each in self._units)

    def without_old_prices(self, text: str) -> str:
        return self._old_price.sub("", fold(text))

    def bounds(self, clause: Clause) -> set[tuple[str, bool]]:
        """Each figure that is a limit, and whether an upper one. A denial could mean either."""
        text = "" if clause.negated else " ".join(clause.tokens)
        return {
            (match[match.re.groups], is_upper)
            for is_upper, pattern in self._bounds.items()
            for match in pattern.finditer(text)
        }

    def names(self, text: str) -> list[str]:
        """Days, months, and words whose capital is not merely that of a sentence or a noun."""
        found = []
        for sentence in SENTENCE_END.split(ADDRESS.sub("", text)):
            for before, word in pairwise([":", *TOKEN.findall(sentence)]):
                is_marked = before not in ":;—" and not self._locale.capitalises_nouns
                is_name = word[0].isupper() and (is_marked or word[1:] != word[1:].lower())
                is_name = is_name or fold(word).removesuffix("s") in self._dates
                if is_name and fold(word) not in self._units and self.meanings_in(word):
                    found.append(word)
        return found

    def name_pairs(self, text: str) -> set[tuple[str, str]]:
        """Names that stand side by side, as a person's do."""
        names = set(self.names(text))
        return {pair for pair in pairwise(TOKEN.findall(text)) if names.issuperset(pair)}

    def facts_in_context(self, text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each figure and name, with the two words on either side of it."""
        names = set(map(fold, self.names(text)))
        for sentence in SENTENCE_END.split(text):
            tokens = ["", "", *self._tokens(sentence), "", ""]
            for place, token in enumerate(tokens):
                context = *tokens[place - 2 : place], *tokens[place + 1 : place + 3]
                has_words = sum(each.isalpha() for each in context) >= 2
                if has_words and (token in names or token[:1].isdigit()):
                    yield token, context

    def negation_at_gaps(self, text: str) -> dict[tuple[str, ...], set[bool]]:
        """For each gap, by the three words before and after it: whether a negation fills it."""
        found = defaultdict(set)
        for sentence in SENTENCE_END.split(text):
            kept, negated = ["", ""], set()
            for token in self._tokens(sentence):
                if token in self._plain_negations:
                    negated.add(len(kept))
                else:
                    kept.append(token)
            kept += ["", ""]
            for gap in range(3, len(kept) - 2):
                found[tuple(kept[gap - 3 : gap + 3])].add(gap in negated)
        return found

    def figures(self, clause: Clause) -> Iterator[Quantity]:
        tokens = clause.tokens
        for place in (n for n, token in enumerate(tokens) if token[0].isdigit()):
            near = [each for each in tokens[max(place - 1, 0) : place] if each in "$€£¥"]
            for token, following in pairwise([*tokens[place + 1 :][:_UNIT_REACH], ""]):
                if (
                    token[0].isdigit()
                    or token in ",;("
                    or (token in "$€£¥" and following[:1].isdigit())
                ):
                    break
                near.append(token)
            units = dict(self._units[each] for each in reversed(near) if each in self._units)
            yield Quantity(clause, tokens[place], units)

    def clauses(self, text: str, question: str) -> list[Clause]:
        """The statements of a text. A yes or a no states the question before it."""
        found = []
        for sentence in SENTENCE_END.split(re.sub(r"\?\s*:", "?", text)):
            if sentence.rstrip().endswith("?"):
                question = sentence
                continue
            plain = self._denials.sub(rf"\g<0> {min(self._no, default='')}", fold(sentence))
            tokens = self._tokens(self._idioms.sub(" ", plain))
            if (
                tokens
                and tokens[0] in self._yes | self._no
                and tokens[1:2] in ([], [","], ["—"], [":"])
            ):
                asked = self._tokens(question)
                meanings = self._meanings_of(asked) or {"?": True}
                found.append(Clause([tokens[0]], meanings, tokens[0] in self._no, is_implied=True))
                tokens = tokens[2:]
            for part in self._split(tokens):
                if meanings := self._meanings_of(part):
                    found.append(Clause(part, meanings, any(map(self._negates, part))))
        return found

    def _split(self, tokens: list[str]) -> Iterator[list[str]]:
        """At a break, and at a comma or an "and" that begins another statement, not a list."""
        start, joiners = 0, {",", "(", *self._locale.word_set("conjunction")}
        for place, token in enumerate(tokens):
            ends = token in self._breaks or token in ";—"
            if token in joiners:
                before, after = tokens[max(start, place - 8) : place], tokens[place + 1 : place + 5]
                ends = all(any(each[0].isdigit() for each in side) for side in (before, after))
                has_subject = before[-1:] == [","] and after[:1] and after[0] in self._skipped
                ends = ends or bool(has_subject) or any(map(self._negates, after[:3]))
            if ends:
                yield tokens[start:place]
                start = place
        yield tokens[start:]

    def _negates(self, token: str) -> bool:
        return token in self._negations or token.endswith("n't")

    def _tokens(self, text: str) -> list[str]:
        found = TOKEN.findall(fold(text).replace("non-", "non"))
        tokens = [token.removesuffix("'s") for token in found]
        for place, (token, following) in enumerate(pairwise([*tokens, ""])):
            digits = plain_figure(token) if token[0].isdigit() else self._digits.get(token)
            counts = following.isalpha() and following not in self._skipped  # not "one of"
            if digits and (digits != "1" or token[0].isdigit() or counts):
                tokens[place] = digits
        return tokens

    def _meanings_of(self, tokens: Iterable[str]) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for token in tokens:
            if token[0].isdigit():
                found[token] = True
            elif not self._negates(token):
                for word, plain in (
                    self._meaning(w) for w in words(token) if w not in self._skipped
                ):
                    found[word] = plain or found.get(word, False)
        return found

    def _meaning(self, word: str) -> tuple[str, bool]:
        root = stem(word, self._language)
        if root in self._meanings:
            return self._meanings[root]
        if negated := _NEGATED_WORD.fullmatch(word):
            meaning, is_plain = self._meaning(negated[1] or negated[2])
            return meaning, not is_plain
        return root, True

    def _pattern(self, name: str) -> str:
        return rf"\b(?:{'|'.join(self._locale.patterns.get(name, ['(?!)']))})\b"

    def _list(self, name: str) -> list[list[str]]:
        groups = (group.split() for group in fold(self._locale.words.get(name, "")).split(","))
        return [group for group in groups if group]
