"""Summarise and plot recordings by condition: python summarise_conditions.py "everyday/*.csv" """

import sys

import streamgaze

predictions = streamgaze.predict(sys.argv[1], windows=8, step=1)
events = streamgaze.events(sys.argv[1])
summary = streamgaze.summarise(predictions).merge(streamgaze.summarise(events), how="outer")
print(summary.groupby("condition")[["answered", "internal", "saccade_rate", "amplitude"]].median())

streamgaze.plot_summary(summary, "answered", "saccade_rate", "amplitude").savefig("conditions.png")
streamgaze.plot_timeline(predictions).savefig("timelines.png")
streamgaze.plot_scanpath(events, end=60).savefig("scanpaths.png")
