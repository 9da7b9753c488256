"""Evaluate a scikit-learn pipeline, then trigger live: own_classifier.py STUDY SOURCE SECONDS"""

import sys

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import streamgaze

classifier = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
print(streamgaze.evaluate(sys.argv[1], classifier, windows=3))
model = streamgaze.train(sys.argv[1], classifier, windows=3)
with streamgaze.Monitor(sys.argv[2], model, trigger={"dwell": 1}, on_change=print) as live:
    live.wait(float(sys.argv[3]))
