"""Predictions as gaze arrives, and where they go."""
