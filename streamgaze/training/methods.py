"""A methods paragraph, written from the results of a run."""

from collections.abc import Iterable
from typing import Any

from streamgaze.models.own import CODE
from streamgaze.training.fitting import FOCAL_GAMMA, WARM_UP_STEPS

_NETWORKS = {
    "slim": "a small convolutional network over the images, joined with the explicit features",
    "simplenet": "SimpleNet",
    "explicit": "a perceptron with one hidden layer on the explicit features",
}


def methods_paragraph(results: dict[str, Any]) -> str:
    entries = [entry for entry in results["settings"] if "recipe" in entry]
    sentences = [_data(results), *_distinct(map(_preprocessing, entries)), _protocol(results)]
    if results["model"] is None:
        sentences += _distinct(map(_network, entries))
        sentences += _distinct(map(_fitting, entries))
        if augments := _distinct(entry["facets"]["augment"] for entry in entries):
            sentences.append(f"Training data alone was augmented, where named ({_list(augments)}).")
    if tests := _distinct(entry["settings"].get("test_augment") for entry in entries):
        sentences.append(
            f"Where named, test gaze was given simulated head movement ({_list(tests)})."
        )
    if results.get("reference"):
        sentences.append(
            "Windows were also compared with other viewers' gaze at the same moments of the same "
            "stimulus. Nobody was in their own reference, nor a test person in one for training."
        )
    if inner := results["settings"][-1].get("inner_folds"):
        sentences.append(
            f"In each fold, one setting was chosen by macro F1 on {inner} inner folds of its "
            "training data."
        )
    sentences.append(
        "Balanced accuracy was pooled over the answered held-out examples, with a 95% bootstrap "
        "interval over people (over trials for fewer than five people). Each person's interval "
        "(Wilson) and the chance threshold (adjusted Wald, 95%) count independent trials."
    )
    if results["comparisons"]:
        sentences.append(
            "Settings that differ in one respect were compared by two-sided t-tests paired by "
            f"person, with Benjamini-Hochberg correction over all {len(results['comparisons'])}."
        )
    versions = _list(f"{name} {number}" for name, number in results["versions"].items())
    return " ".join([*sentences, f"The software was {versions}."])


def _data(results: dict[str, Any]) -> str:
    study = results["study"]
    classes = _list(f"{name}: {own['trials']}" for name, own in study["classes"].items())
    return (
        f"{'Simulated gaze' if study['simulated'] else 'Gaze'} of {study['people']} "
        f"participant{'s' * (study['people'] > 1)} was analysed in {study['trials']} trials "
        f"({classes})."
    )


def _preprocessing(entry: dict[str, Any]) -> str:
    recipe, settings = entry["recipe"], entry["settings"]
    own = recipe["preprocessing"]
    if entry["window"] is None:
        options = recipe["options"]
        cut = (
            f"cleared of outliers (z > 2.5), low-pass filtered at 33 Hz and read in "
            f"{options['segments']} segments of {options['segment_length']} samples a trial"
        )
    else:
        step = settings.get("step", entry["window"])
        cut = f"cut into {entry['window']:g} s windows every {step:g} s within each trial"
    skip = f", leaving out its first {settings['skip']:g} s" if settings["skip"] else ""
    return (
        f"It was resampled to {own['rate']:g} Hz, freed of blinks with a margin of "
        f"{own['blink_margin'] * 1000:g} ms, and {cut}{skip}; examples under "
        f"{own['min_valid']:.0%} valid were not answered."
    )


def _protocol(results: dict[str, Any]) -> str:
    if model := results["model"]:
        if model["sha256"].startswith(CODE):
            return f"The classifier {model['name']} was scored as it is."
        return f"The model {model['name']} (SHA-256 {model['sha256'][:12]}) was scored as it is."
    count = len(results["folds"])
    split = {
        "person-independent": f"{count} folds by person, stratified by label",
        "person-dependent": f"stratified folds by trial within each person, {count} in all",
        "task-independent": f"{count} splits, each testing on tasks that it did not train on",
    }[results["protocol"]]
    return f"Evaluation was {results['protocol']} ({split}), with splits made before windowing."


def _network(entry: dict[str, Any]) -> str:
    recipe = entry["recipe"]
    inputs, width = recipe["inputs"], recipe["options"].get("width", 1)
    network = _NETWORKS.get(recipe["arch"], f"a reconstruction of {recipe['arch'].upper()}")
    network = entry["settings"].get("estimator", network)
    read = [f"{len(inputs['features'])} explicit features"] if inputs["features"] else []
    if kinds := inputs["algorithms"]:
        count = len(kinds) * len(inputs["channels"])
        read.insert(0, f"{count} images of 48 × 48 ({', '.join(kinds).upper()})")
    return (
        f"The model “{entry['facets']['arch']}” was {network}"
        f"{f' at {width:g} times its width' if width != 1 else ''}, reading "
        f"{_list(read) or 'the four gaze angles with their velocities and accelerations'}."
    )


def _fitting(entry: dict[str, Any]) -> str:
    own = entry["settings"]
    if "estimator" in own:
        return (
            f"“{entry['facets']['arch']}” was fitted by scikit-learn on each fold's training data."
        )
    loss = f"focal loss (γ = {FOCAL_GAMMA})" if own["focal"] else "class-balanced cross-entropy"
    return (
        f"“{entry['facets']['arch']}” was fitted with {loss} and AdamW (learning rate "
        f"{own['learning_rate']:g}, weight decay {own['weight_decay']:g}, batches of at most "
        f"{own['batch']}, seed {own['seed']}) for at most {own['epochs']} epochs, stopping after "
        f"{own['patience']} without a lower loss on a held-out part of the training data "
        f"(never within the first {WARM_UP_STEPS} steps)."
    )


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]


def _list(items: Iterable[str]) -> str:
    *most, last = list(items) or [""]
    return f"{', '.join(most)} and {last}" if most else last
