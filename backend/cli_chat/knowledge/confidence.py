"""Judge a search's best passages with two logistic regressions.

`python -m benchmarks.quality.fit` fits the coefficients in confidence.json.
"""

import math
from functools import cache
from pathlib import Path
from typing import Literal

import orjson
from msgspec import Struct

COEFFICIENTS = Path(__file__).with_suffix(".json")

Method = Literal["keywords", "embeddings", "reranker"]
"""The best means of ranking that was used. Each has its own coefficients of confidence."""
Weights = dict[str, float]
"""The coefficient of each feature, and the `intercept`."""


class Evidence(Struct, frozen=True):
    method: Method
    features: dict[str, float]

    @property
    def confidence(self) -> float:
        """Return the probability that the sure reply would hold the answer."""
        return self.probability(_coefficients()[self.method]["confidence"])

    @property
    def nearness(self) -> float:
        """Return, from 0 to 1, how surely the best passages are on the message's subject."""
        return self.probability(_coefficients()[before_reranking(self.method)]["near"])

    def probability(self, weights: Weights) -> float:
        features = {"intercept": 1.0, **self.features}
        logit = sum(weight * features[name] for name, weight in weights.items())
        return round(0.5 + 0.5 * math.tanh(logit / 2), 3)


def before_reranking(method: Method) -> Method:
    return "embeddings" if method == "reranker" else method


@cache
def _coefficients() -> dict[Method, dict[str, Weights]]:
    return dict(orjson.loads(COEFFICIENTS.read_bytes()))
