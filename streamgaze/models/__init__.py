"""Model files and prediction. torch is loaded only when a network is built."""

from streamgaze.models.baseline import Baseline
from streamgaze.models.model import Model, load_model
from streamgaze.models.prediction import UNKNOWN, Prediction
from streamgaze.models.predictor import Predictor, push_together
from streamgaze.models.recipe import Recipe
from streamgaze.models.smoothing import Smoothing

__all__ = [
    "UNKNOWN",
    "Baseline",
    "Model",
    "Prediction",
    "Predictor",
    "Recipe",
    "Smoothing",
    "load_model",
    "push_together",
]
