"""Samples, breaks and commands in; predictions and changes out. No thread, socket or clock."""

from streamgaze.pipeline.baseline import Baseline
from streamgaze.pipeline.core import Pipeline
from streamgaze.pipeline.predictor import Predictor
from streamgaze.pipeline.smoothing import Smoothing
from streamgaze.pipeline.triggers import Change, TriggerSettings

__all__ = ["Baseline", "Change", "Pipeline", "Predictor", "Smoothing", "TriggerSettings"]
