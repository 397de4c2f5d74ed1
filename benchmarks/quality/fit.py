"""Fit the coefficients of `confidence`, and report the figures with each site left out in turn.

python -m benchmarks.quality.fit DATA [--write] [--keep FOLDER]
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal, get_args

import click
import numpy as np
import orjson
from sklearn.linear_model import LogisticRegression

from benchmarks.quality import visitors
from benchmarks.quality.bench import Row
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.offline import doubt
from cli_chat.bot.builtin.quoting import Quoter
from cli_chat.bot.builtin.retrieve import NEAR
from cli_chat.bot.builtin.routing import OFF_TOPIC
from cli_chat.knowledge import search
from cli_chat.knowledge.confidence import COEFFICIENTS, Evidence, Method, Weights, before_reranking
from cli_chat.knowledge.search import RERANK_BELOW
from cli_chat.knowledge.terms import words
from cli_chat.site.config import SiteConfig
from cli_chat.site.pages import page_files
from cli_chat.site.site import Site
from cli_chat.text.markdown import plain_text

OFF_TOPIC_A_SITE = 15
"""How many of the packaged off-topic examples are put to each site, to fit `near`."""
SWAPPED_A_SITE, SWAPPED_WEIGHT = 10, 0.4
"""Questions that are made unanswerable, and their weight against 1 for a real one."""
NEAR_RECALL = 0.98
"""The share of right passages that must have a nearness of 0.5."""
NEAR_FEATURES = ("embedding", "keywords", "known_words")
NOT_FOR_CONFIDENCE = ("embedding", "keywords")  # beside the margins, they add nothing
REGULARISATION = 0.3


@dataclass(frozen=True)
class Sample:
    site: str
    evidence: Evidence
    kind: Literal["real", "off topic", "swapped"]
    is_answerable: bool
    is_found: bool
    """True if the start of the sources holds the fact."""
    is_right: bool = False
    """True if the sure reply holds the fact."""
    is_shown: bool = False
    """True if the unsure reply holds the fact."""
    is_doubted: bool = False
    """True if a rule keeps the bot from being sure, whatever the confidence."""
    length: int = 0
    """The length of the sure reply's visible text."""


@dataclass(frozen=True)
class Verdict:
    sample: Sample
    confidence: float
    is_near: bool

    def is_sure(self, line: float) -> bool:
        return self.is_near and self.confidence >= line and not self.sample.is_doubted

    def shows_the_fact(self, line: float) -> bool:
        return self.sample.is_right if self.is_sure(line) else self.is_near and self.sample.is_shown


def samples_of(name: str, site: Site, talks: list[list[Row]], method: Method) -> Iterator[Sample]:
    for turn, language, found in visitors.searches(site, talks, method):
        fact, retrieval = turn.get("fact"), found.retrieval
        sources = "\n".join(f"{each.heading}\n{each.text}" for each in retrieval.sources)
        replies = {"is_doubted": True}
        if found.useful_hits:
            quoter = Quoter(found, found.useful_hits, language, site.title)
            replies["is_doubted"] = bool(doubt(found, quoter, language))
            if fact:
                answer, results = quoter.answer(), quoter.results(quoter.choices())
                replies["is_right"] = visitors.holds(answer, fact)
                replies["is_shown"] = visitors.holds(f"{language.say('unsure')}\n\n{results}", fact)
                replies["length"] = len(plain_text(answer))
        yield Sample(
            site=name,
            evidence=retrieval.evidence or Evidence(method, {}),
            kind=turn.get("kind", "real"),
            is_answerable=bool(fact),
            is_found=visitors.holds(sources, fact, visitors.SOURCES_READ),
            **replies,
        )


def fit(samples: Sequence[Sample]) -> dict[str, Weights]:
    samples = [each for each in samples if each.evidence.features]
    names = list(samples[0].evidence.features)
    on_topic = [each for each in samples if each.kind != "off topic"]
    confidence = _regression(on_topic, [name for name in names if name not in NOT_FOR_CONFIDENCE])
    if len(on_topic) == len(samples):  # the reranker's samples: it has no say in what is near
        return {"confidence": confidence}

    clear = [each for each in samples if each.is_right or each.kind == "off topic"]
    near = _regression(clear, [name for name in names if name in NEAR_FEATURES])
    of_right = [each.evidence.probability(near) for each in clear if each.is_right]
    line = np.quantile(of_right, 1 - NEAR_RECALL)
    near["intercept"] = round(near["intercept"] - float(np.log(line / (1 - line))), 3)
    return {"confidence": confidence, "near": near}


def left_out(samples: dict[Method, list[Sample]], method: Method) -> Iterator[Verdict]:
    """Judge each turn as the bot would, with coefficients that were fitted without its site."""
    first = before_reranking(method)
    for site in dict.fromkeys(each.site for each in samples[method]):
        fitted = {
            each: fit([s for s in samples[each] if s.site != site]) for each in (first, method)
        }
        own = ([s for s in samples[each] if s.site == site] for each in (first, method))
        for unranked, reranked in zip_longest(*own):
            verdict = _verdict(unranked, fitted)
            is_in_doubt = reranked and verdict.confidence < RERANK_BELOW
            yield _verdict(reranked, fitted) if is_in_doubt else verdict


def report(verdicts: list[Verdict], line: float) -> str:
    turns = [each for each in verdicts if each.sample.kind == "real"]
    answerable = [each for each in turns if each.sample.is_answerable]
    hits = {
        "right": [each.sample.is_right and each.is_sure(line) for each in answerable],
        "wrong": [not each.sample.is_right and each.is_sure(line) for each in turns],
        "shown": [each.shows_the_fact(line) for each in answerable],
        "found": [each.sample.is_found for each in answerable],
        "off topic not near": [not v.is_near for v in verdicts if v.sample.kind == "off topic"],
        "swapped not sure": [not v.is_sure(line) for v in verdicts if v.sample.kind == "swapped"],
    }
    length = np.median([each.sample.length for each in answerable if each.is_sure(line)] or [0])
    shares = "  ".join(f"{name} {100 * np.mean(each):.1f}" for name, each in hits.items())
    return f"{shares}  characters {length:.0f}"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--write", is_flag=True, help="Fit on every site, and replace confidence.json.")
@visitors.keep_option
def main(data: Path, write: bool, keep: Path | None) -> None:
    """Fit on the sites in DATA/visitors."""
    search.RERANK_BELOW = float("inf")  # every turn teaches the reranker's coefficients
    samples: dict[Method, list[Sample]] = {method: [] for method in get_args(Method)}
    for name, site, talks in visitors.crawled_sites(data, keep):
        talks += _swapped(name, site, talks)
        for method, collected in samples.items():
            off_topic = [] if method == "reranker" else _off_topic(name, site)
            collected += samples_of(name, site, talks + off_topic, method)
    default = SiteConfig().min_confidence
    for method in samples:
        results = list(left_out(samples, method))
        for line in (default - 0.1, default, default + 0.1):
            print(f"{method:12}min_confidence {line:.2f}  {report(results, line)}")
    if write:
        fitted = {method: fit(collected) for method, collected in samples.items()}
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        COEFFICIENTS.write_bytes(orjson.dumps(fitted, option=options))


def _regression(samples: Sequence[Sample], names: Sequence[str]) -> Weights:
    features = np.array([[each.evidence.features[name] for name in names] for each in samples])
    mean, spread = features.mean(axis=0), features.std(axis=0).clip(min=1e-9)
    sample_weight = [SWAPPED_WEIGHT if each.kind == "swapped" else 1 for each in samples]
    model = LogisticRegression(C=REGULARISATION)
    model.fit((features - mean) / spread, [each.is_right for each in samples], sample_weight)
    weights = model.coef_[0] / spread
    fitted = dict(zip(names, weights, strict=True), intercept=model.intercept_[0] - weights @ mean)
    return {name: round(float(weight), 3) for name, weight in fitted.items() if weight}


def _verdict(sample: Sample, fitted: dict[Method, dict[str, Weights]]) -> Verdict:
    evidence = sample.evidence
    if not evidence.features:
        return Verdict(sample, 0.0, is_near=False)
    nearness = evidence.probability(fitted[before_reranking(evidence.method)]["near"])
    confidence = evidence.probability(fitted[evidence.method]["confidence"])
    return Verdict(sample, confidence, is_near=nearness >= NEAR)


def _off_topic_texts(site: Site) -> list[str]:
    texts = [each.text for each in site.intent_examples() if OFF_TOPIC in each.labels]
    return [text for text in texts if site.locales.detect(text) == site.config.language]


def _off_topic(name: str, site: Site) -> list[list[Row]]:
    texts = _off_topic_texts(site)
    chosen = random.Random(name).sample(texts, min(OFF_TOPIC_A_SITE, len(texts)))
    return [[{"query": text, "kind": "off topic"}] for text in chosen]


def _swapped(name: str, site: Site, talks: list[list[Row]]) -> list[list[Row]]:
    """Make questions in the site's own style about something else: `how much is a pizza`."""
    language, chance = Language(site, site.config.language), random.Random(name)
    pages = (Path(entry).read_text("utf-8") for _, entry in page_files(site.pages_folder))
    counts = Counter(words(" ".join(pages)))
    last_words = (language.content_words(text)[-1:] for text in _off_topic_texts(site))
    strangers = [word for found in last_words for word in found if word not in counts]
    swapped = []
    for query in (turns[0]["query"] for turns in talks if turns[0]["fact"]):
        if known := [word for word in language.content_words(query) if word in counts]:
            subject, stranger = min(known, key=counts.__getitem__), chance.choice(strangers)
            text = " ".join(stranger if word == subject else word for word in words(query))
            swapped.append([{"query": text, "kind": "swapped"}])
    return chance.sample(swapped, min(SWAPPED_A_SITE, len(swapped)))


if __name__ == "__main__":
    main()
