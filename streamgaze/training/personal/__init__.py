"""A personal model, from a few minutes of one person's labelled gaze."""
