"""A methods paragraph, written from the results of a run.

What holds for every setting is said once. What differs is said for the settings that it holds for.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from streamgaze.features.inputs import MIN_SOURCE_RATE, Inputs
from streamgaze.models.own import CODE
from streamgaze.training.ensemble import MEMBERS
from streamgaze.training.fitting import FOCAL_GAMMA, WARM_UP_STEPS
from streamgaze.training.scores import FEW_PEOPLE, FEW_UNITS, RESAMPLES

Json = dict[str, Any]

_NETWORKS = {
    "slim": "a small convolutional network joined with a perceptron",
    "simplenet": "SimpleNet",
    "explicit": "a perceptron with one hidden layer",
}
_MIXING = {"dropout": "Dropout", "cutout": "Cutout", "mixup": "mixup", "cutmix": "CutMix"}


def methods_paragraph(results: dict[str, Any]) -> str:
    entries = [entry for entry in results["settings"] if "recipe" in entry]

    def each(clause: Callable[[Json], str | None]) -> list[str]:
        return _by_setting(entries, clause)

    said = [*_data(results["study"]), *each(_preprocessing), *_cutting(entries), *each(_refusals)]
    said += [_protocol(results), *each(_exclusions)]
    if results["model"] is None:
        said += [*each(_network), *each(_fitting), *each(_augmentation)]
        said += each(lambda entry: _weighting(entry, results["study"]))
    if results.get("reference"):
        said += [
            "windows were also compared with other viewers' gaze at the same moments of the same "
            "stimulus",
            "nobody was in their own reference, nor a test participant in one used for training",
        ]
    said += [*each(_baseline), *each(_test_movement), *_scoring(results, entries)]
    versions = _list(f"{name} {number}" for name, number in results["versions"].items())
    said.append(f"the software was {versions}")
    return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in said)


def _by_setting(entries: list[Json], clause: Callable[[Json], str | None]) -> list[str]:
    """Each different clause, for the settings that it holds for, by their shortest names."""
    groups: dict[str | None, list[Json]] = defaultdict(list)
    for entry in entries:
        groups[clause(entry)].append(entry)
    if len(groups) == 1:
        return list(filter(None, groups))
    told = {text: own for text, own in groups.items() if text}
    names = {text: [entry["name"] for entry in own] for text, own in told.items()}
    for facet in entries[0]["facets"]:
        values = {text: _distinct(e["facets"][facet] for e in own) for text, own in groups.items()}
        flat = [value for own in values.values() for value in own]
        if len(flat) == len(set(flat)) and all(all(values[text]) for text in told):
            names = {text: values[text] for text in told}
            break
    return [f"for {_list(f'“{name}”' for name in names[text])}, {text}" for text in told]


def _data(study: Json) -> list[str]:
    classes = "; ".join(f"{name}: {own['trials']}" for name, own in study["classes"].items())
    kind = "partly or wholly simulated gaze" if study["simulated"] else "gaze"
    said = [
        f"the {kind} of {_count(study['people'], 'participant')} was analysed in "
        f"{_count(study['trials'], 'trial')} ({classes})"
    ]
    if study["probe_summary"]:
        said.append(
            f"each trial was the {study['before']:g} s before a thought probe, labelled by its "
            f"answer, and its last window ended at the probe ({study['probe_summary']})"
        )
    if study["rendered"]:
        said.append(
            f"the samples of {_count(study['rendered'], 'trial')} were rendered from eye events"
        )
    return said


def _preprocessing(entry: Json) -> str:
    own = entry["recipe"]["preprocessing"]
    steps = [f"resampled to {own['rate']:g} Hz"]
    steps.append(f"freed of blinks with a margin of {own['blink_margin'] * 1000:g} ms")
    if entry["window"] is None:
        steps += ["cleared of outliers (z > 2.5)", "low-pass filtered at 33 Hz"]
    return f"gaze was {_list(steps)}"


def _cutting(entries: list[Json]) -> list[str]:
    def cut(entry: Json) -> str:
        settings, options = entry["settings"], entry["recipe"]["options"]
        skip = f", less its first {settings['skip']:g} s," if settings["skip"] else ""
        if entry["window"] is None:
            segments = _count(options["segments"], "segment")
            return f"each trial{skip} was read in {segments} of {options['segment_length']} samples"
        alike = (
            e for e in entries if e["facets"] | {"window": ""} == entry["facets"] | {"window": ""}
        )
        lengths = _list(_distinct(f"{other['window']:g} s" for other in alike))
        step = f"starting every {settings['step']:g} s" if "step" in settings else "without overlap"
        return f"each trial{skip} was cut into windows of {lengths}, {step}"

    return _by_setting(entries, cut)


def _refusals(entry: Json) -> str:
    own, inputs = entry["recipe"]["preprocessing"], entry["recipe"]["inputs"]
    rules = [f"under {own['min_valid']:.0%} of it was valid"]
    rules += [f"it was sampled at under {MIN_SOURCE_RATE:g} Hz", "its position was frozen"]
    if entry["window"] is not None:
        read = Inputs(**{name: tuple(values) for name, values in inputs.items()})
        rules += ["it lacked pupil size"] * read.needs_pupil
        rules += ["it lacked one eye"] * read.needs_both_eyes
    return f"a {_example(entry)} was not answered if {_list(rules, 'or')}"


def _exclusions(entry: Json) -> str:
    reasons = Counter(filter(None, (record["reason"] for record in entry["predictions"])))
    if not reasons:
        return f"every test {_example(entry)} was answered"
    why = "; ".join(f"{reason.partition(':')[0]}: {n}" for reason, n in reasons.most_common())
    tested = _count(entry["examples"], f"test {_example(entry)}")
    return f"of {tested}, {reasons.total():,} went unanswered ({why})"


def _protocol(results: Json) -> str:
    if model := results["model"]:
        if model["sha256"].startswith(CODE):
            return f"the classifier {model['name']} was scored as it is"
        return f"the model {model['name']} (SHA-256 {model['sha256'][:12]}) was scored as it is"
    count = len(results["folds"])
    split = {
        "person-independent": f"{_count(count, 'fold')} by person, stratified by label",
        "person-dependent": f"stratified folds by trial within each person, {count} in all",
        "task-independent": f"{_count(count, 'split')}, tested on tasks that were not trained on",
    }[results["protocol"]]
    return f"evaluation was {results['protocol']} ({split}), and no trial was ever split"


def _network(entry: Json) -> str:
    recipe, settings = entry["recipe"], entry["settings"]
    inputs, width = recipe["inputs"], recipe["options"].get("width", 1)
    network = _NETWORKS.get(recipe["arch"], f"a reconstruction of {recipe['arch'].upper()}")
    network = settings.get("estimator", network)
    read = [_count(len(inputs["features"]), "explicit feature")] if inputs["features"] else []
    if kinds := inputs["algorithms"]:
        images = _count(len(kinds) * len(inputs["channels"]), "image")
        read.insert(0, f"{images} of 48 × 48 ({', '.join(kinds).upper()})")
    start = f", and started from the model with SHA-256 {settings.get('like', '')[:12]}"
    network += f" at {width:g} times its usual width" * (width != 1)
    read = read or ["the four gaze angles with their velocities and accelerations"]
    return f"the model was {network}, which read {_list(read)}{start * _is_fine_tuned(settings)}"


def _fitting(entry: Json) -> str:
    own = entry["settings"]
    if "estimator" in own:
        return "the model was fitted by scikit-learn on each fold's training data"
    loss = f"focal loss (γ = {FOCAL_GAMMA})" if own["focal"] else "class-balanced cross-entropy"
    how, held_out = "with", "a held-out part of the training data"
    if _is_committee(own):
        how = (
            f"as a committee of up to {MEMBERS} members, each of which never saw one part of the "
            "training data, with mixup, an offset for each training participant,"
        )
        held_out = "the unseen parts"
    return (
        f"the model was fitted {how} {loss} and AdamW (learning rate {own['learning_rate']:g}, "
        f"weight decay {own['weight_decay']:g}, batches of at most {own['batch']}, seed "
        f"{own['seed']}) for at most {_count(own['epochs'], 'epoch')}, stopping after "
        f"{own['patience']} without a lower loss on {held_out} (never within the first "
        f"{WARM_UP_STEPS} steps)"
    )


def _augmentation(entry: Json) -> str | None:
    ways = [
        _MIXING.get(name, f"simulated head movement (EMULATE, {name})")
        for name in entry["settings"]["augment"]
    ]
    return f"training data alone was augmented with {_list(ways)}" if ways else None


def _weighting(entry: Json, study: Json) -> str | None:
    own, said = entry["settings"], []
    if len(study["datasets"]) > 1:
        weights = (f"{name}: {own['weights'].get(name, 1):g}" for name in study["datasets"])
        said.append(f"each data set had a fixed weight, whatever its size ({'; '.join(weights)})")
    if study["rendered"] and _is_committee(own):
        trackers = _count(own["renderings"], "simulated tracker")
        said.append(f"each trial of events was rendered through up to {trackers}")
    return f"in training, {_list(said)}" if said else None


def _baseline(entry: Json) -> str | None:
    seconds = entry["settings"].get("baseline")
    return seconds and (
        f"each test participant was read against a baseline of their first {seconds:g} s of "
        "ordinary gaze, which was not scored"
    )


def _test_movement(entry: Json) -> str | None:
    preset = entry["settings"].get("test_augment")
    return preset and f"test gaze was given simulated head movement (EMULATE, {preset})"


def _scoring(results: Json, entries: list[Json]) -> list[str]:
    said = []
    if inner := results["settings"][-1].get("inner_folds"):
        said.append(
            f"in each fold, one setting was chosen by macro F1 on {inner} inner folds of its "
            "training data"
        )
    said += [
        "balanced accuracy was pooled over all answered test examples",
        f"its 95% interval is from {RESAMPLES:,} bootstrap resamples of participants (of "
        f"independent trials for fewer than {FEW_PEOPLE} participants), with expanded percentiles "
        f"and no less than Wilson's width for fewer than {FEW_UNITS} of them, and allows for "
        "outcomes too rare to have been seen in so many independent trials",
        "each participant's interval (Wilson) and the chance threshold (adjusted Wald, 95%) count "
        "independent trials",
        "AUC was computed over everyone's examples, and as the mean of each participant's own",
    ]
    if tried := _distinct(name for e in entries for name, own in e["confounds"].items() if own):
        said.append(
            "as a check for confounds, a quadratic logistic regression predicted the labels of "
            f"held-out folds from {_list(tried, 'or')} alone"
        )
    if any(entry["importance"] for entry in entries):
        said.append("an input's importance is the rise in test log loss when it was shuffled")
    if tests := len(results["comparisons"]):
        said.append(
            "settings were compared by two-sided paired t-tests on each participant's own score"
            + f", with Benjamini-Hochberg correction over all {tests} tests" * (tests > 1)
        )
    return said


def _is_fine_tuned(settings: Json) -> bool:
    return "like" in settings and settings["fine_tune"]


def _is_committee(settings: Json) -> bool:
    return settings["arch"] == "slim" and not _is_fine_tuned(settings)


def _example(entry: Json) -> str:
    return "trial" if entry["window"] is None else "window"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _list(items: Iterable[str], word: str = "and") -> str:
    *most, last = list(items) or [""]
    return f"{', '.join(most)} {word} {last}" if most else last
