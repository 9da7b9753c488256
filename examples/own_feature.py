"""Train with a pupil index of your own, and run it live: own_feature.py STUDY SOURCE SECONDS"""

import sys

import numpy as np

import streamgaze


def pupil_index(window):
    return np.nanstd(window.pupil) / np.nanmean(window.pupil)


model = streamgaze.train(sys.argv[1], arch="explicit", features=["default", pupil_index])
predictions = list(streamgaze.monitor(sys.argv[2], model, duration=float(sys.argv[3])))
