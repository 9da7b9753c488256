"""Reference gaze: reading a viewer against others who saw the same thing at the same moments."""
