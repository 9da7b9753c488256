"""What can be learnt from recordings: predictions, features, signal reports and scores."""
