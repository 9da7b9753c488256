"""The compiled arithmetic of comparing a viewer with a group."""
