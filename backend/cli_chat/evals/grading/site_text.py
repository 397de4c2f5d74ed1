"""What a site says, for the checks that hold a reply or an item against its pages."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from pathlib import Path

from cli_chat.bot.base import capabilities_of
from cli_chat.core.errors import UsageError
from cli_chat.core.files import read_text
from cli_chat.core.messages import Message
from cli_chat.core.turn import Source, Turn
from cli_chat.evals.grading.wording import normal_form
from cli_chat.knowledge.passages import Passage, split_page
from cli_chat.site.answers import FOLDER, answer_files, read_answer
from cli_chat.site.pages import Page, page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.grounding import Grounds, unsupported_in
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.markdown import plain_text
from cli_chat.text.sentences import sentences
from cli_chat.text.values import Value

# The crawler ends a gathered fact with a link to the page that it came from.
_SOURCE_LINK = re.compile(rf"[ ]\({MARKDOWN_LINK.pattern}\)$", re.MULTILINE | re.VERBOSE)
_SENTENCES_ADDED = 2
_SHARE_IN_COMMON = 0.5


class SiteText:
    """A site's pages and approved answers, each read once."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._passages_of = cache(self._read_passages)
        self._sentences_of = cache(self._read_sentences)

    @cached_property
    def pages(self) -> list[Page]:
        files = sorted(dict(page_files(self.site.pages_folder)).items())
        return [read_page(name, Path(entry)) for name, entry in files]

    @cached_property
    def answers(self) -> list[Page]:
        """Return the approved answers, each as a page whose title is the question."""
        answers = (read_answer(*each) for each in answer_files(self.site.folder).items())
        return [Page(f"{FOLDER}/{each.name}", each.question, each.answer) for each in answers]

    def require_pages(self) -> None:
        if not (self.pages or self.answers):
            raise UsageError(
                f"The site {self.site.name} has no pages to hold a reply against. "
                "Add the website with cli-site add URL, and name it with --site."
            )

    def unsupported(self, turn: Turn, history: Sequence[Message] = ()) -> list[Value]:
        """Return the values of a reply that neither the site, a tool nor the visitor supports.

        The bot's own sources and earlier replies count for nothing, since it may have made them up.
        """
        self.require_pages()
        grounds = Grounds(
            passages=self._texts,
            instructions=[*self._instructions, *(use.result for use in turn.tool_calls)],
            asked=[*(each.content for each in history if each.role == "user"), turn.query],
            read_directory=partial(self._fixed_sentences, turn),
            today=datetime.fromisoformat(turn.created_at).date(),
        )
        return unsupported_in(turn.response, grounds)

    def says(self, page: str, text: str) -> bool:
        """True if the page has the text's sentences word for word, whole and in order.

        A sentence or two may have been added between them.
        """
        whole, ends = self._sentences_of(page)
        wanted = [f"{each} " for each in _sentences(text)]

        def stands_at(place: int) -> bool:
            added = 0
            for sentence in wanted:
                while not whole.startswith(sentence, place):
                    if place not in ends or (added := added + 1) > _SENTENCES_ADDED:
                        return False
                    place = ends[place]
                place += len(sentence)
            return place in ends or place == len(whole)

        return not wanted or any(stands_at(at) for at in ends if whole.startswith(wanted[0], at))

    def nearest(self, page: str, text: str) -> str:
        """Return the passage of the page that is most like the text, or "" if none is like it."""
        matcher = SequenceMatcher(b=normal_form(text).split(), autojunk=False)

        def likeness(passage: str) -> float:
            matcher.set_seq1(normal_form(passage).split())
            return matcher.ratio()

        best = max(self._passages_of(page), key=likeness, default="")
        return best if likeness(best) >= _SHARE_IN_COMMON else ""

    def _fixed_sentences(self, turn: Turn) -> Iterator[str]:
        """Yield what the built-in bot's forms say, such as a booking's own link."""
        if capabilities_of(turn.bot).uses_settings:
            languages = self.site.config.language, self.site.locales.detect(turn.response)
            for language in filter(None, languages):
                yield from self.site.locales[language].say.values()
            if turn.state.booking:
                yield turn.state.booking.redirect_url or ""

    @cached_property
    def _texts(self) -> list[str]:
        pages = (*self.pages, *self.answers)
        return ["\n".join([page.title, page.url or "", page.body]) for page in pages]

    @cached_property
    def _instructions(self) -> list[str]:
        """Return what the owner has told the bot outside the pages."""
        site, config = self.site, self.site.config
        skills = (each for each in site.skills.values() if each.path.is_relative_to(site.folder))
        prompts = (
            path for path in site.prompt_files().values() if path.is_relative_to(site.folder)
        )
        settings = [config.support_url, config.greeting, *(button.url for button in site.buttons)]
        texts = [*settings, *(each.instructions for each in skills), *map(read_text, prompts)]
        return list(filter(None, texts))

    @cached_property
    def _by_name(self) -> dict[str, Page]:
        return {page.name: page for page in (*self.pages, *self.answers)}

    def _read_passages(self, name: str) -> list[str]:
        """Return the passages of the page that has this name, file or address."""
        named = (
            each for each in self._by_name.values() if Source(each.name, each.url).is_from(name)
        )
        page = self._by_name.get(name) or next(named, None)
        return [text for _, text in passage_texts(page)] if page else []

    def _read_sentences(self, name: str) -> tuple[str, dict[int, int]]:
        """Return the page in normal form, and where each sentence ends, by its start."""
        held = _sentences("\n".join(self._passages_of(name)))
        return " ".join([*held, ""]), dict(
            pairwise([0, *accumulate(len(each) + 1 for each in held)])
        )


def passage_texts(page: Page) -> Iterator[tuple[Passage, str]]:
    """Yield each passage with its plain text. A heading that has a figure goes with the first."""
    heading = None
    for passage in split_page(page):
        text = plain_text(_SOURCE_LINK.sub("", passage.text)).strip()
        own = passage.heading.rpartition(" > ")[2]
        has_figure = passage.heading != heading and any(map(str.isdigit, own))
        yield passage, f"{own}\n{text}" if has_figure else text
        heading = passage.heading


def _sentences(text: str) -> Sequence[str]:
    forms = (normal_form(each) for line in text.splitlines() for each in sentences(line))
    return list(filter(None, forms))
