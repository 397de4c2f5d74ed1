"""Score a visitor's words against the labelled examples of requests, contacts and names."""

from collections.abc import Generator
from typing import get_args

from cli_chat.bot.builtin.classifier.training_data import FormSubject, form_training_data
from cli_chat.bot.builtin.resources import Resources
from cli_chat.core.events import Event
from cli_chat.site.site import Site

SUBJECTS: tuple[FormSubject, ...] = get_args(FormSubject)
_CLEARLY_NONE = 0.2
"""Up to this sum of the scores by words alone, no embedding changes the verdict."""


def learn_labels(site: Site, resources: Resources) -> Generator[Event, None, None]:
    """Learn now all that `score_labels` may need."""
    for subject in SUBJECTS:
        yield from score_labels(subject, "Please call me", site, resources)


def score_labels(
    subject: FormSubject, text: str, site: Site, resources: Resources
) -> Generator[Event, None, dict[str, float]]:
    """Return each label's score, from about 0 to about 1.

    Words alone settle most messages, so those never wait for the examples to be embedded.
    Embeddings from a server are not used: a lead must not depend on a call that can fail.
    """
    data = form_training_data(site, subject)
    scores = yield from resources.word_classifier.scores(site, data, text)
    # An unknown name shares no word with any example.
    if subject == "names" or sum(scores.values()) > _CLEARLY_NONE:
        loaded = yield from resources.for_site(site)
        if loaded.embedder and not loaded.embedder.is_remote:
            by_meaning = yield from loaded.classifier.scores(site, data, text)
            # The two make different mistakes, so their mean makes fewer.
            return {label: (score + by_meaning[label]) / 2 for label, score in scores.items()}
    return scores
