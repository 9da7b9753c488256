"""What a researcher wants to know before each participant. Nothing here loads torch."""
