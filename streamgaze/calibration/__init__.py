"""Five minutes to a personal model: the guided task, and the fitting that follows it."""
