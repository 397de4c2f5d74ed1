"""What broke in a run and what to do about it, with which every kind of report begins."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cli_chat.core.text import count
from cli_chat.evals.grading.diff import Word, reply_diff
from cli_chat.evals.runs.lock import KNOWN_FAILURE
from cli_chat.evals.runs.results import Result, Setup, by_item
from cli_chat.evals.runs.run import Run

_WORST_FIRST = ("error", "fail", "changed", "pass")
_REPEATED_OPTIONS = {
    name: "--env" if name == "environment" else f"--{name.replace('_', '-')}"
    for name in ("site", "model", "bot", "grounded", "environment", "local_prompt", "item",
                 "sample_size", "seed", "repeat", "lock")
}  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True)
class Broken:
    """A test that needs attention."""

    id: str
    question: str
    outcome: str
    """Such as `fail`, `changed` or `removed`."""
    label: str = ""
    """What the lock calls it, such as `regression`."""
    reasons: Sequence[str] = ()
    texts: Sequence[tuple[str, str]] = ()
    """Each text as it should be, and as it is."""
    reply: str = ""
    """The bot's Markdown, where the diffs do not show it."""

    @property
    def title(self) -> str:
        return f"{self.outcome} ({self.label})" if self.label else self.outcome

    @property
    def diffs(self) -> list[list[Word]]:
        return [reply_diff(*pair) for pair in self.texts]


def worst_of(tries: Sequence[Result]) -> Result:
    return min(tries, key=lambda each: _WORST_FIRST.index(each.outcome))


def described(result: Result, label: str = "", earlier_reply: str | None = None) -> Broken:
    """Describe one try. Its reply is set against the expected one, or else an earlier one."""
    reply = result.actual_output.get("response", "")
    texts = [(each.expected, each.actual) for each in result.mismatches]
    before = result.expected_output.get("response", earlier_reply)
    if not texts and result.status == "fail" and reply and before not in (None, reply):
        texts = [(before, reply)]
    return Broken(
        id=result.id,
        question=result.query,
        outcome=result.outcome,
        label=label,
        reasons=result.reasons,
        texts=texts,
        reply="" if texts else reply,
    )


def broken_in(run: Run) -> list[Broken]:
    """Return the items that did not pass, the worst first, but for the lock's known failures."""
    labels = run.lock.labels if run.lock else {}
    worst = (worst_of(tries) for tries in by_item(run.items).values())
    news = [r for r in worst if r.status != "pass" and labels.get(r.id) != KNOWN_FAILURE]
    news.sort(key=lambda each: _WORST_FIRST.index(each.outcome))
    reason = "The lock has this test, and the dataset no longer does."
    return [
        *(described(each, labels.get(each.id, "")) for each in news),
        *(
            Broken(id=id, question=id, outcome="removed", reasons=[reason])
            for id in (run.lock.removed if run.lock and not run.lock.updated else ())
        ),
    ]


def headline(run: Run, broken: Sequence[Broken]) -> str:
    """Say how many tests broke, as in `2 of 74 tests failed, 1 changed`."""
    outcomes = Counter(each.outcome for each in broken)
    total = count(len(by_item(run.items)) + outcomes["removed"], "test")
    verbs = {"error": "had an error", "fail": "failed", "changed": "changed", "removed": "vanished"}
    parts = [(f"{outcomes[name]:,}", verb) for name, verb in verbs.items() if outcomes[name]]
    if not parts:
        has_known = run.lock and run.lock.known_failures
        return f"None of {total} broke" if has_known else f"{total} passed"
    (number, verb), *others = parts
    return ", ".join([f"{number} of {total} {verb}", *map(" ".join, others)])


def advice(run: Run) -> list[tuple[str, str]]:
    """Return the likely next steps, each as a condition and a command."""
    steps = dict.fromkeys(_remedies(run))
    if (lock := run.lock) and not lock.updated and not run.errors:
        renew = _same_run(run.setup, "--update-lock")
        if lock.regressed and lock.refused:
            steps["To stop testing what regressed", f"{renew} --accept-regressions"] = None
        elif not lock.regressed and (lock.new_failures or lock.removed or lock.fixed or lock.added):
            steps["To record these results in the lock", renew] = None
    return list(steps)


def _remedies(run: Run) -> Iterator[tuple[str, str]]:
    known = set(run.lock.known_failures if run.lock else ())
    for result in (each for each in run.items if each.status == "fail" and each.id not in known):
        if result.metadata.get("generated") and result.metadata.get("answerable") is not False:
            files = [name for name in run.setup.datasets if name.lower().endswith(".jsonl")]
            output = files[0] if len(files) == 1 else "FILE"
            site = str(result.metadata.get("site"))
            if (run.lock and result.id in run.lock.regressed) or result.mismatches:
                command = shlex.join(["cli-site", "suite", site, "--output", output])
                yield "If the site is now right", command
        elif any(each.kind in ("changed", "incorrect") for each in result.mismatches):
            yield "To review the new replies", f"cli-eval accept {run.run_id[:8]}"
            if not run.setup.judge and run.setup.type == "e2e":
                yield "Or, to have a model grade them, add", "--judge MODEL"


def _same_run(setup: Setup, *more: str) -> str:
    """Return the command of this run, but whole: a run without --shard renews the lock too."""
    default, words = Setup(type="e2e"), ["cli-eval"]
    words += [word for dataset in setup.datasets for word in ("--dataset", dataset)]
    words += [] if setup.every_type else ["--type", setup.type]
    for name, option in _REPEATED_OPTIONS.items():
        if (value := getattr(setup, name)) != getattr(default, name):
            words += [option] if value is True else [option, str(value)]
    if setup.type == "e2e" and (setup.judge or default.model) != setup.model:
        words += ["--judge", setup.judge or "none"]
    for name, on in setup.features.items():
        words += ["--feature", f"{name}={str(on).lower()}"]
    return shlex.join([*words, *more])


def caveats(run: Run) -> Iterator[str]:
    """Yield what a reader must know so as not to trust the run too far."""
    if generated := sum(
        bool(tries[0].metadata.get("generated")) for tries in by_item(run.items).values()
    ):
        yield (
            f"{count(generated, 'test')} came from the site's own text. Such tests prove that its "
            "facts are unchanged, not that the bot answers visitors' questions well."
        )


def costs(run: Run) -> Iterator[tuple[str, str, str]]:
    """Yield what the bot's and the judge's model calls cost: a label, the sum, and details."""
    if tokens := sum(each.tokens or 0 for each in run.items):
        yield "Cost of the answers", _dollars(run.cost), count(tokens, "token")
    if run.setup.judge:
        use = run.judging
        details = [f"{count(use.calls, 'call')} to {run.setup.judge}"]
        details += [count(use.tokens, "token")] * bool(use.tokens)
        details += [f"{count(use.reused, 'verdict')} reused"] * bool(use.reused)
        yield "Cost of judging", _dollars(use.cost), ", ".join(details)


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${max(cost, 0.0001):.4f}"
