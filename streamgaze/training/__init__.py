"""Studies, augmentation, fitting, evaluation and reports. Importing this loads no torch."""

from streamgaze.training.head_movement import emulate

__all__ = ["emulate"]
