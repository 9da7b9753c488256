"""Networks, model files and classifying. torch is loaded only when a network is built."""

from streamgaze.models.model import Model, load_model
from streamgaze.models.prediction import UNKNOWN, Prediction
from streamgaze.models.recipe import Recipe

__all__ = ["UNKNOWN", "Model", "Prediction", "Recipe", "load_model"]
