"""Thought probes: where they come from, and which seconds each answer labels."""
