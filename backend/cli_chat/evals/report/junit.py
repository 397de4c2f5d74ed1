"""A run as JUnit XML, which CI systems show: one test case for each result."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cli_chat.core.text import printable, shorten
from cli_chat.evals.datasets.item import EXPECTED_FIELD
from cli_chat.evals.grading.diff import abridged, as_text
from cli_chat.evals.report.breakage import Broken, broken_in, described
from cli_chat.evals.runs.lock import KNOWN_FAILURE
from cli_chat.evals.runs.results import Result, spell
from cli_chat.evals.runs.run import Run

_NOT_IN_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")


def junit_xml(run: Run) -> str:
    root = Element("testsuites", name="cli-eval")
    name = _text(f"{run.setup.type}: {run.setup.dataset_names}")
    suite = SubElement(root, "testsuite", name=name, timestamp=run.created_at[:19])
    properties = SubElement(suite, "properties")
    for key, value in {"run_id": run.run_id, **run.metrics}.items():
        SubElement(properties, "property", name=key, value=_text(str(value)))
    labels = run.lock.labels if run.lock else {}
    suite.extend([_case(run, result, labels.get(result.id)) for result in run.items])
    suite.extend([_vanished(run, each) for each in broken_in(run) if each.outcome == "removed"])
    totals = {
        "tests": len(suite.findall("testcase")),
        "failures": len(suite.findall("testcase/failure")),
        "skipped": len(suite.findall("testcase/skipped")),
        "errors": run.errors,
        "time": round(sum(result.duration_ms for result in run.items) / 1000, 3),
    }
    for element in (root, suite):
        element.attrib |= {key: str(value) for key, value in totals.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(run: Run, result: Result, label: str | None) -> Element:
    """Return a result as a test case. A known failure is skipped, as pytest writes an xfail."""
    repeat = f" #{result.repeat}" if run.setup.repeat > 1 else ""
    case = Element(
        "testcase",
        classname=f"cli-eval.{run.setup.type}",
        name=_text(f"{shorten(result.query, 100)} [{result.id}{repeat}]"),
        time=f"{result.duration_ms / 1000:.3f}",
    )
    if result.status != "pass":
        tag = "failure" if result.status == "fail" else "error"
        message = " ".join([f"{label.capitalize()}:", *result.reasons] if label else result.reasons)
        tag = "skipped" if label == KNOWN_FAILURE else tag
        problem = SubElement(case, tag, message=_text(message), type=label or result.outcome)
        outputs = {"Expected": result.expected_output, "Actual": result.actual_output}
        field = EXPECTED_FIELD[run.setup.type]
        lines = [f"{side}: {spell(each[field])}" for side, each in outputs.items() if field in each]
        diffs = [as_text(abridged(diff)) for diff in described(result).diffs]
        problem.text = _text("\n".join([*result.reasons, *diffs, f"Query: {result.query}", *lines]))
    return case


def _vanished(run: Run, broken: Broken) -> Element:
    case = Element("testcase", classname=f"cli-eval.{run.setup.type}", name=_text(broken.id))
    reason = " ".join(broken.reasons)
    SubElement(case, "failure", message=reason, type=broken.outcome).text = reason
    return case


def _text(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)
