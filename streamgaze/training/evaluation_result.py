"""What ``evaluate`` returns: its results, and tables of them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamgaze.errors import StreamgazeError
from streamgaze.formats.writing import write_csv
from streamgaze.paths import claim
from streamgaze.probes.answers import add_probe_facts
from streamgaze.recordings import carried, headings
from streamgaze.training.report import REPORT, RESULTS, score_table, write_report
from streamgaze.training.study import Study
from streamgaze.training.trial_table import feature_rows, trial_rows

if TYPE_CHECKING:
    import pandas as pd

TRIALS = "trials.csv"


class Evaluation(dict[str, Any]):
    """The contents of ``results.json`` by key, such as ``"methods"`` and ``"warnings"``.

    Printed, it is the table of scores. In each table, ``setting`` names the model, the window
    length and whatever else was compared.
    """

    def __init__(self, results: dict[str, Any], study: Study) -> None:
        super().__init__(results)
        self.study = study
        self.cues: Any = None
        """With ``precision``, what ``choose_threshold`` would return."""

    def __repr__(self) -> str:
        return score_table(self) + (f"\n\n{self.cues}" if self.cues else "")

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))  # a notebook would list the dict

    @property
    def scores(self) -> "pd.DataFrame":
        """A row a setting: ``balanced_accuracy`` with its 95% interval from ``low`` to ``high``,
        the ``chance`` threshold, the share ``answered``, and the other scores."""
        return _frame([_row(entry["name"], entry) for entry in self["settings"]])

    @property
    def people(self) -> "pd.DataFrame":
        """A row for each setting and ``participant``, with the same scores."""
        entries = self["settings"]
        return _frame([_row(entry["name"], own) for entry in entries for own in entry["people"]])

    @property
    def predictions(self) -> "pd.DataFrame":
        """A row for each setting and held-out window: its ``source`` and ``fold``, its end as
        ``time`` on the gaze's clock, ``p_CLASS`` or the ``reason`` for none, and what tables carry.
        """
        rows = []
        for entry in self["settings"]:
            for record in entry["predictions"]:
                trial, chances = self.study.trials[record["trial"]], record["probabilities"] or {}
                row = {"setting": entry["name"], "source": trial.path}
                row |= {name: record[name] for name in ("fold", "trial", "time", "reason")}
                row |= {f"p_{name}": chances.get(name, float("nan")) for name in entry["classes"]}
                row |= {"basis": record.get("basis")} if "reference" in entry else {}
                rows.append(row | self._carried(record["trial"], row))
        return _frame(rows)

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial or probe, as in ``trials.csv``: its ``source``, ``start``, ``end``
        and ``time_on_task``; ``p_CLASS``, the mean over its held-out windows in the ``setting``
        with the longest; the other settings' likewise; its signal ``quality``; what tables carry;
        and the means of the model's features."""
        rows = trial_rows(self, self.study.trials)
        for number, (row, features) in enumerate(zip(rows, feature_rows(self))):
            row |= self._carried(number, row | features)
            if self.study.probes:
                add_probe_facts(row, self.study.trials[number].probe)
            row |= features
        return _frame(rows)

    def write(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the report, ``results.json`` and ``trials.csv``; with ``force``, over old ones."""
        claim_report(Path(folder), force)
        if self.study.holds(table := Path(folder, TRIALS)):
            raise StreamgazeError(f"{table} is part of the study. Give --out another folder.")
        write_report(self, Path(folder))
        with table.open("w", encoding="utf-8", newline="") as file:
            write_csv(self.trials, file)

    def _carried(self, index: int, taken: Mapping[str, Any]) -> dict[str, Any]:
        trial = self.study.trials[index]
        label = "|".join(trial.labels)
        facts = carried(self.study.recordings, trial.participant, label, trial.task, trial.columns)
        return {to: facts[name] for name, to in headings(facts, [*taken, "label"]).items()}


def _row(setting: str, scores: Mapping[str, Any]) -> dict[str, Any]:
    low, high = scores.get("interval") or (None, None)
    plain = {
        k: v for k, v in scores.items() if k != "name" and not isinstance(v, list | tuple | dict)
    }
    first = {k: plain[k] for k in plain if k in ("participant", "window", "balanced_accuracy")}
    chance = scores.get("chance", {}).get("threshold")
    return {"setting": setting, **first, "low": low, "high": high, "chance": chance, **plain}


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


def claim_report(folder: Path, force: bool) -> None:
    """Make sure, before any work, that the report can be written and that this loses nothing."""
    for name in (RESULTS, REPORT, TRIALS):
        if (folder / name).exists() and not force:
            raise StreamgazeError(
                f"{folder / name} exists. Give --out another folder, or pass --force to replace "
                "the report; finished folds are reused."
            )
        claim(folder / name, force=force)
