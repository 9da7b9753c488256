"""Train the default model: ``python -m recipes.default_model.build DATA WORK``"""

import logging
import sys
from pathlib import Path

from recipes.default_model.data import training_study
from streamgaze.training.settings import Settings
from streamgaze.training.trainer import train

SETTINGS = Settings(weights={"recall": 0.14, "simulated": 0.04}, dictated="fit", device="cpu")
CREDIT = (
    "Trained on experiment 2 of the Brain, Body, and Behaviour Dataset by Jens Madsen, Nikhil "
    "Kuppa and Lucas Parra (CC BY 4.0, doi:10.82901/nemar.nm000255) and on picture recall by Wynn, "
    "Ryan and Buchsbaum (MIT, doi:10.1101/764084), both rendered from eye events, and on simulated "
    "gaze."
)


def main(data: Path, work: Path) -> None:
    model = train(training_study(data, work), SETTINGS)
    model.notes["credit"] = CREDIT
    model.save(work / "default.safetensors")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(Path(sys.argv[1]), Path(sys.argv[2]))
