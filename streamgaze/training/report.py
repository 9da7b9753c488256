"""Writing the results: `results.json`, a self-contained `report.html`, and a table to print."""

import json
from pathlib import Path
from typing import Any

from streamgaze.web.rendering import write_page

RESULTS, REPORT = "results.json", "report.html"


def write_report(results: dict[str, Any], folder: str | Path) -> None:
    """Write what ``evaluate`` returned to ``results.json`` and ``report.html`` in ``folder``."""
    text = json.dumps(results, indent=1, allow_nan=False)
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, RESULTS).write_text(text, encoding="utf-8")
    write_page(
        Path(folder, REPORT),
        "evaluation.html",
        {"score": _score, "span": _span, "p": _p_value},
        **results,
    )


def score_table(results: dict[str, Any]) -> str:
    """The main scores as a Markdown table."""
    headings = ("Setting", "Balanced accuracy", "95% interval", "Chance", "Macro F1", "Answered")
    rows = [(*headings, "AUC", "AUC within people")]
    for entry in results["settings"]:
        rows.append(
            (
                entry["name"],
                _score(entry["balanced_accuracy"]),
                _span(entry["interval"]),
                _score(entry["chance"]["threshold"]),
                _score(entry["macro_f1"]),
                f"{entry['answered']:.0%}",
                _score(entry["auc"]),
                _score(entry["auc_within"]),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    lines.insert(1, f"|{'|'.join('-' * (width + 2) for width in widths)}|")
    return "\n".join(lines)


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _span(interval: list[float]) -> str:
    return " to ".join(map(_score, interval))


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
