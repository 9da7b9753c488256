"""The guided task from which a personal model is fitted."""
