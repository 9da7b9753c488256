"""Fixations, saccades and blinks of whole recordings.

Models find their events in ``features.events``, whose numbers must never change.
"""
