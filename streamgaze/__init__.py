"""Internal or external attention from a live eye tracker.

Names load on first use, so that importing the package loads neither torch nor numba.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "StreamgazeError": "errors",
    "Gaze": "gaze",
    "Marker": "gaze",
    "read": "formats",
    "simulate": "simulation",
    "Preprocessing": "windows",
    "Window": "windows",
    "WindowBuffer": "windows",
    "explicit_features": "features",
    "its_images": "features",
    "load_model": "models",
    "Group": "reference.group",
    "load_reference": "reference.file",
    "gather_reference": "reference.gathering",
    "Prediction": "models",
    "Pipeline": "pipeline",
    "Predictor": "pipeline",
    "Change": "pipeline",
    "cues": "analysis.cue_list",
    "Smoothing": "pipeline",
    "monitor": "live",
    "Monitor": "live",
    "TriggerSettings": "pipeline",
    "emulate": "training",
    "calibrate": "calibration",
    "events": "analysis.eye_events.listing",
    "read_study": "training.study",
    "Study": "training.study",
    "predict": "analysis.prediction_table",
    "window_features": "analysis.feature_export",
    "check": "analysis.checking.targets",
    "train": "training.verbs",
    "evaluate": "training.verbs",
    "Evaluation": "training.evaluation_result",
    "Settings": "training.settings",
    "record": "live.recording",
    "export_bids": "analysis.bids_export",
    "episodes": "analysis.summaries",
    "summarise": "analysis.summaries",
    "plot_timeline": "analysis.plots",
    "plot_scanpath": "analysis.plots",
    "plot_summary": "analysis.plots",
    "mne_annotations": "analysis.annotations",
    "own_model": "models.own",
    "register_feature": "features.own",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamgaze' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"streamgaze.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
