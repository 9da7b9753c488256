"""Samples, breaks and commands in; predictions and changes out. No thread, socket or clock."""

from streamgaze.pipeline.baseline import Baseline
from streamgaze.pipeline.predictor import Predictor, push_together
from streamgaze.pipeline.smoothing import Smoothing
from streamgaze.pipeline.triggers import Change, TriggerSettings

__all__ = ["Baseline", "Change", "Predictor", "Smoothing", "TriggerSettings", "push_together"]
