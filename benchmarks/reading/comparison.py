"""Speed, facts kept and text repeated, for one reader on several sites."""

import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.reading.corpus import Site

_MARKUP = re.compile(r"\]\([^)]*\)|[*`\[\\]|^[#>\s-]+", re.M)
_WARM_UP = b"<h1>Title</h1><p>Some text for $1.</p><footer>Call 202-555-0117</footer>"


@dataclass(frozen=True)
class Result:
    pages_a_second: float
    facts: int
    lost: list[str]
    repeated_share: float


def lost_facts(site: Site, texts: list[str]) -> list[str]:
    """Return the site's facts that none of the texts holds."""
    everything = _MARKUP.sub("", "\n".join(texts))
    return [fact for fact in site.facts if not re.search(fact, everything, re.I)]


def measure(read: Callable[[Site], list[str]], sites: list[Site]) -> Result:
    """Read each page once, so that no cache has seen it, after a made-up page as a warm-up."""
    read(Site(Path(), {"https://warm.example/": _WARM_UP}, []))
    seconds = repeated = characters = 0
    lost = []
    for site in sites:
        start = time.process_time()
        texts = read(site)
        seconds += time.process_time() - start
        lost += lost_facts(site, texts)
        texts = [_MARKUP.sub("", text) for text in texts]
        pages = [[" ".join(line.split()) for line in text.splitlines()] for text in texts]
        seen_on = Counter(line for page in pages for line in set(page))
        lines = [line for page in pages for line in page]
        repeated += sum(len(line) for line in lines if seen_on[line] > max(len(site.files) / 2, 1))
        characters += sum(map(len, lines))
    pages_read = sum(len(site.files) for site in sites)
    facts = sum(len(site.facts) for site in sites)
    return Result(pages_read / seconds, facts, lost, repeated / characters)
