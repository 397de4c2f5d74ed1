"""What a report says, whatever its form. Replies are Markdown, and all other text is plain."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cli_chat.core.turn import Turn
from cli_chat.evals.report.breakage import Broken

Tone = Literal["good", "bad", "unsure", "plain"]
Place = tuple[str, str, str]
"""A matrix's title, a row and a column."""

_ALWAYS_APART = ("Run", "Started", "Ran on")
_METRIC_TITLES = {"macro_f1": "Macro F1", "micro_f1": "Micro F1"}


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Metric:
    name: str
    tone: Tone
    levels: list[Estimate]
    """The value in each run."""
    pass_mark: float | None = None
    change: Estimate | None = None
    p_value: float | None = None


@dataclass(frozen=True, slots=True)
class Figure:
    """A number for the top of the report."""

    label: str
    value: str
    remark: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True, kw_only=True)
class Matrix:
    """A table of counts, which the rows' `cells` fill."""

    title: str
    down: str
    across: str
    tones: Mapping[str, Tone] = field(default_factory=dict)
    """The tone of the cells off the diagonal, by column."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Side:
    """One of the answers that an opened item shows side by side."""

    title: str
    text: str
    outcome: str = ""
    tone: Tone = "plain"
    reasons: Sequence[str] = ()
    turn: Callable[[], Turn | None] = lambda: None
    """Returns the Turn. Only the page needs it, and decoding thousands takes time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportRow:
    id: str
    query: str
    group: str
    """Its outcome, in a word or two."""
    tone: Tone
    stage: str = ""
    """The first stage that differs."""
    remark: str = ""
    expected: Sequence[tuple[str, str]] = ()
    history: Sequence[tuple[str, str]] = ()
    sides: Sequence[Side] = ()
    cells: Callable[[], Iterable[Place]] = tuple
    """Where it is counted. Like `Side.turn`, it is worked out only for the page."""


@dataclass(frozen=True, kw_only=True)
class Report:
    kind: Literal["Run", "Comparison", "Replay"]
    subject: str
    verdict: str
    tone: Tone
    explanation: str
    broken: Sequence[Broken] = ()
    advice: Sequence[tuple[str, str]] = ()
    """The likely next steps, each as a condition and a command."""
    notes: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    metrics: Sequence[Metric] = ()
    matrices: Sequence[Matrix] = ()
    rows: Sequence[ReportRow] = ()
    """Those that need attention come first."""
    notable: Sequence[ReportRow] = ()
    """The rows that differ between the two sides."""
    columns: Sequence[str] = ()
    setup: dict[str, list[str]] = field(default_factory=dict)
    """Each setting's value in each column."""

    @property
    def contenders(self) -> list[list[str]]:
        """Return each side of a comparison: its letter, its run and the settings that differ."""
        if self.kind != "Comparison":
            return []
        apart = [
            v for name, v in self.setup.items() if len(set(v)) > 1 and name not in _ALWAYS_APART
        ]
        return list(map(list, zip(self.columns, self.setup["Run"], *apart, strict=True)))

    @property
    def stages(self) -> list[tuple[str, int]]:
        return Counter(row.stage for row in self.notable if row.stage).most_common()


def metric_title(name: str) -> str:
    return _METRIC_TITLES.get(name, name.replace("_", " ").capitalize())


def level(value: float) -> str:
    return f"{value:.3f}"


def signed(value: float) -> str:
    return f"{value:+.3f}" if round(value, 3) else "0.000"


def p_text(value: float) -> str:
    """Write a p-value rounded down, so that it reads as under 0.05 exactly when it is."""
    return "<0.001" if value < 0.001 else f"{int(value * 1000) / 1000:.3f}"


def duration(ms: float) -> str:
    return f"{ms / 1000:,.2f} s" if ms >= 1000 else f"{ms:.{0 if ms >= 10 else 1}f} ms"


def tokens(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.0f}"


def listed(values: Iterable[object]) -> str:
    """Join the distinct values with commas."""
    return ", ".join(dict.fromkeys(map(str, values)))


def metric_table(metrics: Sequence[Metric], columns: Sequence[str]) -> list[list[str]]:
    """Return a header, then a row for each metric."""
    rows = []
    for metric in metrics:
        row = {"Metric": metric.name}
        if (change := metric.change) and metric.p_value is not None:
            row |= {name: level(x.value) for name, x in zip(columns, metric.levels, strict=True)}
            row["Change"] = signed(change.value)
            row["95% interval"] = f"{signed(change.low)} to {signed(change.high)}"
            row["p"] = p_text(metric.p_value)
        else:
            [only] = metric.levels
            row["Value"] = level(only.value)
            row["95% interval"] = f"{level(only.low)} to {level(only.high)}"
            row["Pass mark"] = "" if metric.pass_mark is None else f"{metric.pass_mark:.2f}"
        rows.append(row)
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def figure_lines(report: Report) -> Iterator[str]:
    for figure in report.figures:
        yield f"{figure.label}: {figure.value}" + (f" ({figure.remark})" if figure.remark else "")
