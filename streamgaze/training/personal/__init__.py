"""A personal model, from a few minutes of one person's labelled gaze."""

MIN_BLOCKS = 2
"""Of each label: one to fit on and one to hold out."""
