"""Choosing, on a labelled pilot, the threshold at which a wanted share of cues is right."""
