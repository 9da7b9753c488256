"""The cues of a pilot at each threshold, and what to expect of the one that is chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from streamgaze.analysis.precision.pilot import Course
from streamgaze.analysis.trigger_scores import TriggerScore, score
from streamgaze.gaze import Floats
from streamgaze.pipeline.smoothing import Smoothing
from streamgaze.pipeline.triggers import TriggerSettings
from streamgaze.training.scores import FEW_PEOPLE, resampled, wilson_interval

LEAST_CUES = 10
"""Labelled cues. A threshold that gives fewer is not chosen, however right they are."""
USUAL_RATE = 0.2
"""The share of time spent mind wandering for which precision is also stated."""
_NEIGHBOURS = 2
"""Thresholds on each side that must bear one out, so that no lucky one is chosen."""


class Sweep:
    """Tries thresholds from that of ``smoothing`` towards the cued class, in steps of 0.01.

    The usual threshold stays as the other edge of an undecided band, so that doubt is no state.
    """

    def __init__(
        self,
        courses: Sequence[Course],
        classes: tuple[str, ...],
        smoothing: Smoothing,
        trigger: TriggerSettings,
        step: float,
    ) -> None:
        (self.cued,) = trigger.cued(classes)
        self.candidates = _candidates(smoothing, upwards=self.cued == classes[1])
        self.people = sorted({course.participant for course in courses})
        self._has_onsets = all(course.has_onsets for course in courses)
        shape = (len(self.candidates), len(self.people))
        self._scores = [[TriggerScore() for _ in self.people] for _ in self.candidates]
        self._all = np.zeros(shape)
        self._minutes, self._labelled, self._cued = np.zeros((3, len(self.people)))
        for course in courses:
            who = self.people.index(course.participant)
            self._minutes[who] += course.seconds / 60
            for start, end, label in course.spans:
                self._labelled[who] += (end - start) / 60
                self._cued[who] += (end - start) / 60 * (label == self.cued)
            for k, candidate in enumerate(self.candidates):
                cues = list(course.cues(classes, candidate, trigger, step))
                self._scores[k][who] += score(cues, course.spans)
                self._all[k, who] += len(cues)
        self._judged = np.array([[own.cues for own in row] for row in self._scores])
        self._right = np.array([[own.right_cues for own in row] for row in self._scores])

    @property
    def rate(self) -> float:
        """The share of the labelled time that is of the cued class."""
        return float(self._cued.sum() / self._labelled.sum())

    def figures(self, precision: float) -> dict[str, Any]:
        """All that is told of a choice; of the best candidate, if none reaches ``precision``."""
        chosen = self.choose(precision)
        shown = self.best() if chosen is None else chosen
        return {
            "wanted": precision,
            "reached": chosen is not None,
            "cue": self.cued,
            "pilot": self.pilot(),
            "expected": None if shown is None else self.expected(shown),
            "on_others": None if chosen is None else self.on_others(precision),
            "curve": self.curve(),
        }

    def choose(self, precision: float, without: Sequence[int] = ()) -> int | None:
        """The first candidate that reaches ``precision``, and so gives the most cues."""
        reached = np.flatnonzero(self._steady(without) >= precision - 1e-9)
        return int(reached[0]) if len(reached) else None

    def best(self) -> int | None:
        """The most precise candidate with enough cues."""
        shares = self._steady(())
        return int(shares.argmax()) if shares.max() >= 0 else None

    def _steady(self, without: Sequence[int]) -> Floats:
        """Each candidate's precision, or that of it and its neighbours if less; -1 with few cues.

        Precision need not rise with the threshold: a high one cues late, when the state has passed.
        """
        others = ~np.isin(np.arange(len(self.people)), without)
        judged, right = self._judged[:, others].sum(axis=1), self._right[:, others].sum(axis=1)
        near = np.abs(np.subtract.outer(*[np.arange(len(judged))] * 2)) <= _NEIGHBOURS
        shares = np.minimum(right / judged.clip(1), near @ right / (near @ judged).clip(1))
        return np.where(judged >= LEAST_CUES, shares, -1)

    def on_others(
        self, precision: float, groups: Iterable[Sequence[int]] | None = None
    ) -> dict[str, Any] | None:
        """Each group's cues at the threshold that all others lead to, which tests the choice.

        ``groups`` index ``people``; by default each is one. None if no group gets a labelled cue.
        """
        groups = groups or [[who] for who in range(len(self.people))]
        chosen = [(self.choose(precision, group), group) for group in groups]
        places = [(k, who) for k, group in chosen if k is not None for who in group]
        judged, right, given = (
            int(sum(own[at] for at in places)) for own in (self._judged, self._right, self._all)
        )
        if not judged:
            return None
        return {
            "precision": right / judged,
            "cues": judged,
            "cues_a_minute": float(given / sum(self._minutes[who] for _, who in places)),
            "people": len(places),
        }

    def curve(self) -> dict[str, list[float]]:
        """For each threshold that gives a labelled cue: the precision, and the cues a minute."""
        judged = self._judged.sum(axis=1)
        some = np.flatnonzero(judged)
        return {
            "threshold": [self.candidates[k].threshold for k in some],
            "precision": (self._right.sum(axis=1)[some] / judged[some]).tolist(),
            "cues_a_minute": (self._all.sum(axis=1)[some] / self._minutes.sum()).tolist(),
            "cues": judged[some].tolist(),
        }

    def pilot(self) -> dict[str, Any]:
        return {
            "people": len(self.people),
            "minutes": float(self._minutes.sum()),
            "labelled_minutes": float(self._labelled.sum()),
            "rate": self.rate,
        }

    def expected(self, k: int) -> dict[str, Any]:
        """What candidate ``k`` gave. Each 95% interval resamples people, and is at least as wide
        as if all cues were independent."""
        judged, right, given = self._judged[k], self._right[k], self._all[k]
        precision, minutes = float(right.sum() / judged.sum()), self._minutes.sum()
        interval = self._widened(wilson_interval(precision, judged.sum()), right, judged)
        poisson = stats.gamma.ppf([0.025, 0.975], given.sum() + np.arange(2)) / minutes
        return {
            "threshold": self.candidates[k].threshold,
            "cues": int(judged.sum()),
            "precision": precision,
            "precision_interval": interval,
            "precision_at_20": at_rate(precision, self.rate, USUAL_RATE),
            "precision_at_20_interval": [at_rate(p, self.rate, USUAL_RATE) for p in interval],
            "cues_a_minute": float(given.sum() / minutes),
            "cues_a_minute_interval": self._widened(poisson.tolist(), given, self._minutes),
            **self._delays(self._scores[k]),
        }

    def _widened(self, interval: list[float], part: Floats, whole: Floats) -> list[float]:
        if len(self.people) < FEW_PEOPLE:
            return interval
        draws = resampled(len(self.people))
        some = draws @ whole > 0
        low, high = np.quantile((draws @ part)[some] / (draws @ whole)[some], [0.025, 0.975])
        return [float(min(interval[0], low)), float(max(interval[1], high))]

    def _delays(self, scores: list[TriggerScore]) -> dict[str, Any]:
        delays = np.array([delay for own in scores for delay in own.delays])
        switches = sum(own.switches_to[self.cued] for own in scores)
        if not (self._has_onsets and len(delays)):
            return dict.fromkeys(("delay", "delay_interval", "switches", "followed"))
        unit = np.repeat(np.arange(len(scores)), [len(own.delays) for own in scores])
        if len(set(unit)) < FEW_PEOPLE:
            unit = np.arange(len(delays))
        order = np.argsort(delays)
        unit = np.unique(unit, return_inverse=True)[1][order]
        weights = resampled(unit.max() + 1)[:, unit].cumsum(axis=1)
        medians = delays[order][(weights >= weights[:, -1:] / 2).argmax(axis=1)]
        return {
            "delay": float(np.median(delays)),
            "delay_interval": np.quantile(medians, [0.025, 0.975]).tolist(),
            "switches": switches,
            "followed": len(delays),
        }


def at_rate(precision: float, rate: float, other: float) -> float:
    """The precision where the cued class takes the share ``other`` of the time, and not ``rate``.

    Each class is taken to give as many cues in a minute of it as before.
    """
    right, wrong = precision * other / rate, (1 - precision) * (1 - other) / (1 - rate)
    return float(right / (right + wrong))


def _candidates(smoothing: Smoothing, *, upwards: bool) -> list[Smoothing]:
    usual = smoothing.band[0 if upwards else 1]
    tried = (round(usual + (k if upwards else -k) / 100, 6) for k in range(100))
    return [
        replace(smoothing, threshold=threshold, undecided=None if threshold == usual else usual)
        for threshold in tried
        if smoothing.hysteresis + 1e-9 < min(threshold, 1 - threshold)
    ]
