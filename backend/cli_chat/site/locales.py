"""What the bot knows of each language: locales/<code>.toml, packaged and in the site's folder."""

import re
import tomllib
import unicodedata
from collections import Counter
from functools import cache, cached_property
from pathlib import Path
from string import Formatter
from typing import Any

from msgspec import Struct

from cli_chat.core.decoding import convert_stored, known_keys, normal_keys
from cli_chat.core.errors import FileError, suggest
from cli_chat.core.files import parsed_once
from cli_chat.core.text import fold
from cli_chat.site.config import primary_language, read_toml

VERSION = 1
FALLBACK = "en"

_PACKAGED = Path(__file__).parent / "packaged" / "locales"
# Keys that a site's file may still have, and that nothing reads any more.
_RETIRED = {
    "words": "synonyms opposites yes no conjunction numbers units",
    "say": "",
    "patterns": "lower_bound upper_bound old_price denial not_a_denial",
}
_WORD = re.compile(r"[^\W_]+")
_NOT_PROSE = re.compile(r"[@/=_]|\w\.\w")
_INTERNATIONAL = frozenset({"ok", "okay", "no"})
# A short word alone says little: `LA office`, `die cut`.
_WEIGHT_BY_LENGTH = {1: 0.25, 2: 0.5, 3: 0.5}
_SAMPLE_CHARACTERS = 4_000
# By the first word of a letter's name in Unicode. Japanese comes first, as it uses CJK too.
_SCRIPTS = {
    "HIRAGANA": "ja",
    "CJK": "zh",
    "HANGUL": "ko",
    "THAI": "th",
    "GREEK": "el",
    "CYRILLIC": "ru",
    "ARABIC": "ar",
    "HEBREW": "he",
    "DEVANAGARI": "hi",
}


class Locale(Struct, frozen=True, dict=True):
    version: int = VERSION
    words: dict[str, str] = {}
    """Lists of words, with spaces between them."""
    say: dict[str, str] = {}
    """The bot's own sentences."""
    patterns: dict[str, list[str]] = {}
    """Regular expressions for kinds of message."""
    capitalises_nouns: bool = False

    @cached_property
    def function_words(self) -> frozenset[str]:
        return self.word_set("function")

    @cached_property
    def typical_words(self) -> frozenset[str]:
        return (self.function_words | self.word_set("common")) - _INTERNATIONAL

    def word_set(self, name: str) -> frozenset[str]:
        return frozenset(fold(self.words.get(name, "")).split())

    def extended(self, other: "Locale") -> "Locale":
        """Return this locale with the other's words and patterns added, and its sentences."""
        words = {name: f"{self.words.get(name, '')} {more}" for name, more in other.words.items()}
        patterns = {
            name: self.patterns.get(name, []) + more for name, more in other.patterns.items()
        }
        return Locale(
            words=self.words | words,
            say=self.say | other.say,
            patterns=self.patterns | patterns,
            capitalises_nouns=self.capitalises_nouns or other.capitalises_nouns,
        )


class Locales:
    """The packaged locales, extended by those of a site if its folder is given."""

    def __init__(self, site_folder: Path | None = None) -> None:
        self.own_files = locale_files(site_folder) if site_folder else []
        self._by_language = dict(_packaged())
        for path in self.own_files:
            language = primary_language(path.stem)
            self._by_language[language] = self[language].extended(read_locale(path))

    def __getitem__(self, language: str) -> Locale:
        return self._by_language.get(language) or Locale()

    @property
    def codes(self) -> list[str]:
        return list(self._by_language)

    def sentence(self, language: str, name: str) -> str:
        return self[language].say.get(name) or self[FALLBACK].say[name]

    def detect(self, text: str, prefer: str = FALLBACK) -> str | None:
        """Return the text's ISO 639-1 code, or None without evidence. Two words may do."""
        pieces = [each for each in text[:_SAMPLE_CHARACTERS].split() if not _NOT_PROSE.search(each)]
        words = Counter(_WORD.findall(fold(" ".join(pieces))))
        # Names keep their accents in any language.
        letters = {letter for word in pieces if not word.istitle() for letter in word.lower()}

        def evidence(language: str) -> tuple[float, bool]:
            locale = self[language]
            known = words.keys() & locale.typical_words
            accented = not letters.isdisjoint(locale.words.get("letters", ""))
            weight = sum(words[word] * _WEIGHT_BY_LENGTH.get(len(word), 1) for word in known)
            return weight + accented, language == prefer

        if language := _language_of_script("".join(pieces)):
            return language
        best = max(self._by_language, key=evidence)
        return best if evidence(best)[0] >= 1 else None

    def of_page(self, text: str, declared: str | None, default: str) -> str:
        """Return a page's language. A declared `en` is doubted, since templates say it."""
        if declared and declared != FALLBACK:
            return declared
        return self.detect(text, declared or default) or declared or default


def locale_files(site_folder: Path) -> list[Path]:
    return sorted(site_folder.glob("locales/[!.]*.[tT][oO][mM][lL]"))


@parsed_once
def read_locale(path: Path) -> Locale:
    """Read a site's own file, and check its keys and fields against the English ones."""
    english = _packaged()[FALLBACK]
    known = {"words": [*english.words, "letters"], "say": english.say, "patterns": english.patterns}
    data = known_keys(read_toml(path), ["version", "capitalises_nouns", *known], path)
    tables = {}
    for name, keys in known.items():
        given = normal_keys(data.get(name, {}), where := f"{path}, [{name}]")
        used = {key: each for key, each in given.items() if key not in _RETIRED[name].split()}
        tables[name] = known_keys(used, keys, where)
    locale = _convert(data | tables, path)
    for name, sentence in locale.say.items():
        _check_sentence(sentence, {"site", *_fields(english.say[name])}, f"{path}, {name}")
    for name, patterns in locale.patterns.items():
        try:
            re.compile(f"(?:{'|'.join(patterns * 2)})")  # twice: kinds are joined into one
        except re.error as error:
            raise FileError(f"{path}, {name}: bad pattern ({error.msg}). Correct it.") from error
    return locale


@cache
def reading_tables() -> dict[str, dict[str, Any]]:
    """Return, by language, the words that the crawler looks for and writes."""
    tables = {path.stem: read_toml(path).get("reading") for path in _packaged_files()}
    return {language: table for language, table in tables.items() if table}


@cache
def _packaged() -> dict[str, Locale]:
    texts = {
        path: path.read_text("utf-8").partition("\n[reading]")[0] for path in _packaged_files()
    }
    return {path.stem: _convert(tomllib.loads(text), path) for path, text in texts.items()}


def _packaged_files() -> list[Path]:
    return sorted(_PACKAGED.glob("*.toml"), key=lambda path: (path.stem != FALLBACK, path.stem))


def _convert(data: dict[str, Any], path: Path) -> Locale:
    return convert_stored(data, Locale, path, version=VERSION)


def _check_sentence(sentence: str, known: set[str], where: str) -> None:
    try:
        if not (unknown := _fields(sentence) - known):
            sentence.format(**dict.fromkeys(known, ""))
    except (ValueError, LookupError) as error:
        raise FileError(
            f"{where}: braces hold a field's name alone. Write {{{{ for a plain one."
        ) from error
    if unknown:
        name = min(unknown)
        raise FileError(f"{where}: there is no field {{{name}}}. {suggest(name, sorted(known))}")


def _fields(sentence: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(sentence) if name is not None}


def _language_of_script(text: str) -> str | None:
    """Return the commonest language of the script that most letters are in."""
    if text.isascii():
        return None
    scripts: Counter[str] = Counter()
    for letter, times in Counter(filter(str.isalpha, text)).items():
        scripts[unicodedata.name(letter, "?").split()[0]] += times
    # A Chinese character says as much as several Latin letters.
    if scripts["LATIN"] > 2 * (scripts.total() - scripts["LATIN"]):
        return None
    present = (name for name in _SCRIPTS if scripts[name] * 10 > scripts.total())
    return next((_SCRIPTS[name] for name in present), None)
