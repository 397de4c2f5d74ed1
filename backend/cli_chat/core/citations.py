"""`[1]` and `[1, 3]` in an answer: the numbers of its sources."""

import re

CITATION = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")


def numbers_in(citation: re.Match[str]) -> list[int]:
    return [int(number) for number in citation[1].split(",")]


def cited_numbers(answer: str) -> set[int]:
    """Between backticks, `rows[1]` is code."""
    prose = " ".join(answer.split("`")[::2])
    return {number for citation in CITATION.finditer(prose) for number in numbers_in(citation)}
