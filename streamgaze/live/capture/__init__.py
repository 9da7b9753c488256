"""streamgaze's side of the Pupil Capture plugin: installing it, and the worker that it runs."""
