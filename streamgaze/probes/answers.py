"""Which class an answer stands for."""

import math
import re
import statistics
from collections.abc import Iterable
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.formats import parse_number
from streamgaze.labels import AnswerRule, Labelling, Probe, match_marker

_BLANK = ("", "none", "nan", "na", "n/a", "null")


def plain_answer(text: str) -> str:
    """An answer as PsychoPy or a spreadsheet may have written it: ``['f']`` is ``f``."""
    text = re.sub(r"""^\[?\s*['"]?(.*?)['"]?\s*\]?$""", r"\1", text.strip())
    return "" if text.lower() in _BLANK else text


def rating(answer: str) -> float:
    """The number that an answer is, or NaN."""
    try:
        return parse_number(answer)
    except ValueError:
        return math.nan


def add_probe_facts(facts: dict[str, Any], probe: Probe | None) -> None:
    """Give a row of a table its ``probe`` and ``answer``, unless the study has given them."""
    answer = probe.answer if probe else ""
    value = rating(answer)
    found = {
        "probe": probe and probe.time,
        "answer": value if math.isfinite(value) else answer or None,
    }
    facts |= {name: cell for name, cell in found.items() if facts.get(name) is None}


def median_of(probes: Iterable[Probe]) -> float:
    """Of the answers that are numbers; NaN without any."""
    ratings = [value for probe in probes if math.isfinite(value := rating(probe.answer))]
    return statistics.median(ratings) if ratings else math.nan


def class_of(answer: str, labelling: Labelling, median: float = math.nan) -> str:
    """By the first rule that holds; empty if none does. Without rules, an answer is its class."""
    if labelling.answers:
        return next((rule.label for rule in labelling.answers if holds(rule, answer, median)), "")
    if math.isfinite(rating(answer)):
        raise StreamgazeError(
            f"The answers are numbers, such as {answer}. Say what they mean, as in "
            "--answer 1-3=external --answer 5-7=internal."
        )
    return answer


def holds(rule: AnswerRule, answer: str, median: float = math.nan) -> bool:
    value = rating(answer)
    return (
        any(low <= value <= high for low, high in rule.ranges)
        or (value - median) * rule.side > 0
        or any(match_marker(pattern, answer) for pattern in rule.patterns)
    )
