"""``streamgaze.train`` and ``streamgaze.evaluate``: from any data and keywords to a result."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from streamgaze.errors import StreamgazeError, flag_for
from streamgaze.models import Model
from streamgaze.models.own import Estimator, ModelLike, OwnModel, as_model, is_estimator
from streamgaze.options import NAMES, refuse_unknown
from streamgaze.paths import claim
from streamgaze.recordings import Data
from streamgaze.text import printable
from streamgaze.training import own
from streamgaze.training.evaluation_result import Evaluation, claim_report
from streamgaze.training.folds import PROTOCOLS, Protocol
from streamgaze.training.inspection import study_lines
from streamgaze.training.keywords import KEYWORDS, all_settings
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, read_study

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from streamgaze.training.keywords import TrainOptions

log = logging.getLogger(__name__)

_FOR_NETWORKS = (
    *("arch", "start_from", "like", "epochs", "patience", "batch", "learning_rate"),
    *("width", "segments", "segment_length"),
)
_FOR_SCORING = (
    *("windows", "step", "skip", "test_augment", "seed", "device"),
    *("reference", "stimulus", "stimulus_marker", "baseline", "baseline_class"),
)


def train(
    data: Data,
    model: Estimator | Settings | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    **options: "Unpack[TrainOptions]",
) -> Model:
    """Train a model on labelled recordings.

    Ctrl-C stops a network's training, and keeps the best weights so far.

    Args:
        data: A study, or labelled recordings as paths or ``Gaze``.
        model: A scikit-learn classifier to fit in place of a network; or ``Settings``, in place
            of the keywords for training.
        out: Also save the model to this file, which is checked before the work begins.
        force: Replace that file if it exists.
        **options: How to train, and how to read and label the recordings; see ``TrainOptions``.

    Returns:
        A model for ``predict``, ``Pipeline`` and ``Monitor``. For a score to quote, ``evaluate``
        with the same keywords.
    """
    keywords, reading = _split(options)
    if not _is_trained_anew(model):
        raise StreamgazeError(
            "train fits a network or a scikit-learn classifier. To go on from a model, use --from."
        )
    settings, *others = _settings(model, keywords)
    if others:
        raise StreamgazeError(
            "`train` makes one model. Join augmentations with +, or compare several settings with "
            "`evaluate`."
        )
    _refuse({"baseline": settings.baseline}, None, "A baseline is taken when the model is used")
    _refuse(keywords, ["test_augment"], "Nothing is tested in training")
    if out and settings.estimator is not None:
        raise StreamgazeError("A classifier of your own has no model file. Leave out --out.")
    path = claim(Path(out), force=force) if out else None
    study = _study(data, reading)
    if path and (study.holds(path) or getattr(settings.reference, "path", 0) == path.resolve()):
        raise StreamgazeError(f"{path} is part of the study. Give --out another name.")

    from streamgaze.training import trainer

    trained = trainer.train(study, settings)
    if path:
        trained.save(path)
        trained.name = path.name
    return trained


def evaluate(
    data: Data,
    model: ModelLike | Settings | Sequence[Estimator | Settings] | None = None,
    *,
    protocol: Literal["person-independent", "person-dependent", "task-independent"] | None = None,
    folds: int | None = None,
    leave_one_out: bool = False,
    inner_folds: int | None = None,
    importance: bool = False,
    precision: float | None = None,
    smoothing: float | None = None,
    dwell: float | None = None,
    refractory: float | None = None,
    cue: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    command: str | None = None,
    **options: "Unpack[TrainOptions]",
) -> Evaluation:
    """Cross-validate ways of training, or score a model as it is.

    Args:
        data: A study, or labelled recordings as paths or ``Gaze``.
        model: A model, its file or name, a function of a window or a torch module is scored as it
            is. A scikit-learn classifier is fitted afresh in each fold, and so are ``Settings``;
            those in a list are compared. Without any, the keywords say how to train.
        protocol: What is held out; by default people.
        folds: How many; by default 5, or as many as there can be.
        leave_one_out: A fold for each person, or for each trial.
        inner_folds: Also score choosing among the settings on this many folds of the training data.
        importance: Measure which features and images mattered to a network.
        precision: Also choose the threshold at which this share of held-out cues is right. The
            result's ``cues`` then has the settings for a live run, with a model of everyone.
        smoothing, dwell, refractory, cue: Those of that run, as for ``predict``.
        jobs: Folds at once; by default one a core, where that pays.
        scheduler: The address of a Dask cluster to run the folds on.
        out: A folder for the report, and for finished folds, which a later run reuses.
        force: Replace the report if it exists.
        command: What the report is to say was run.
        **options: How to train, and how to read and label the recordings; see ``TrainOptions``.

    Returns:
        The scores and the held-out predictions as tables, and all that ``results.json`` holds.
    """
    keywords, reading = _split(options)
    if protocol not in (None, *PROTOCOLS):
        raise StreamgazeError(f"There is no protocol {protocol!r}. Choose: {', '.join(PROTOCOLS)}.")
    if folds and leave_one_out:
        raise StreamgazeError("Use either --folds or --leave-one-out.")
    for name, value, least in (
        ("folds", folds, 2),
        ("inner-folds", inner_folds, 2),
        ("jobs", jobs, 1),
    ):
        if value is not None and not (isinstance(value, int) and value >= least):
            raise StreamgazeError(f"--{name} must be a whole number from {least} up, not {value}.")
    if out:
        claim_report(Path(out), force)
    if _is_trained_anew(model):
        settings = _settings(model, keywords)
    else:
        used = {name: keywords.pop(name) for name in _FOR_SCORING if name in keywords}
        keywords |= {"protocol": protocol, "folds": folds, "leave_one_out": leave_one_out or None}
        keywords |= {"inner_folds": inner_folds, "scheduler": scheduler}
        _refuse(keywords, None, "--model scores a model as it is")
        scored = as_model(model, used.get("windows"))  # type: ignore[arg-type]
        settings = all_settings(used | {"start_from": scored})
    if importance and any(
        s.estimator is not None or isinstance(s.like, OwnModel) for s in settings
    ):
        raise StreamgazeError("--importance is measured for networks, not for your own classifier.")
    live = {"smoothing": smoothing, "dwell": dwell, "refractory": refractory, "cue": cue}
    study = _study(data, reading)
    if precision is None:
        _refuse(live, None, "No --precision is asked for")
    else:
        from streamgaze.analysis.precision import evaluated

        by_person = protocol in (None, PROTOCOLS[0])
        evaluated.check(study, settings, precision, live, by_person)
        evaluated.claim_files(study, out, force, trains=_is_trained_anew(model))

    from streamgaze.training import evaluation
    from streamgaze.training.workers import Workers

    if not _is_trained_anew(model):
        results = evaluation.evaluate_model(study, scored, settings, importance=importance)
    else:
        store = Path(out, "folds") if out else None
        if any(own.runs_own_code(study, one) for one in settings):
            _refuse({"scheduler": scheduler}, None, "Code of your own runs in this process")
            store, jobs = None, 1
        how = Protocol(protocol or PROTOCOLS[0], folds, leave_one_out, settings[0].seed)
        with Workers(store, jobs, scheduler) as workers:
            extras: dict[str, Any] = {"importance": importance, "workers": workers}
            results = evaluation.evaluate(
                study, settings, how, inner_folds=inner_folds or 0, **extras
            )
        if workers.reused:
            log.info("Skipped %d folds that an earlier run had finished.", workers.reused)
    found = Evaluation(results | {"command": command}, study)
    if out:
        found.write(out, force=True)
    if precision is not None:
        given = None if _is_trained_anew(model) else model
        found.cues = evaluated.choose_for(study, results, settings[0], given, precision, live, out)
        found["cues"] = found.cues.figures | {"summary": list(found.cues.lines())}
        if out:
            found.write(out, force=True)
    for text in results["warnings"]:
        log.warning("Warning: %s", printable(text))
    return found


def _split(options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that were given for training, and those for reading and labelling."""
    refuse_unknown(options, [*KEYWORDS, *NAMES])
    given = {
        k: v for k, v in options.items() if v is not None and not (isinstance(v, tuple) and not v)
    }
    reading = {name: given.pop(name) for name in NAMES if name in given}
    return given, reading


def _is_trained_anew(model: object) -> bool:
    return model is None or isinstance(model, Settings | list | tuple) or is_estimator(model)


def _settings(model: Any, keywords: dict[str, Any]) -> list[Settings]:
    if model is None:
        return all_settings(keywords)
    if isinstance(model, list | tuple) and model:
        return [one for part in model for one in _settings(part, keywords)]
    if isinstance(model, Settings):
        _refuse(keywords, None, "Settings say how to train")
        return [model]
    if not is_estimator(model) or isinstance(model, type):
        raise StreamgazeError(f"Expected Settings or a scikit-learn classifier, not {model!r:.80}.")
    _refuse(keywords, _FOR_NETWORKS, "A scikit-learn classifier has its own parameters")
    return all_settings(keywords | {"arch": "explicit", "estimator": model})


def _refuse(given: dict[str, Any], names: Sequence[str] | None, why: str) -> None:
    """Raise for the first of ``names``, or of any keywords, that was given."""
    for name in given if names is None else names:
        if given.get(name) is not None:
            raise StreamgazeError(f"{why}, so {flag_for(name)} has no part in it.")


def _study(data: Data, reading: dict[str, Any]) -> Study:
    study = data if isinstance(data, Study) and not reading else read_study(data, **reading)
    log.info("%s", "\n".join(study_lines(study)))
    return study
