"""How good a stretch of gaze is, whether a model can use it, and what to fix."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from streamgaze.devices.geometry import ASSUMED_SCREEN
from streamgaze.features import encode, inputs
from streamgaze.gaze import MAX_GAP, MAX_STEP_BACK, Floats, Gaze, elapsed_seconds, is_valid
from streamgaze.models import Model
from streamgaze.models.classify import screen
from streamgaze.models.dictated import DICTATED, TargetWatch
from streamgaze.models.pupil_unit import OTHER_UNIT
from streamgaze.windows import Window, WindowBuffer

MIN_ANSWERED = 0.25
"""A signal is unusable if the model would answer a smaller share of its windows."""
GAP = 0.075
"""Seconds without a sample that count as a gap, unless the tracker is that slow anyway."""

BLINKLESS_SECONDS = 20.0
"""Of good signal without a blink, after which the tracker is thought to report none."""

_BLOCK = 50_000
_SIDES = ("left", "right")
_SLOWEST = 2.5
"""Samples a second below which it is the clock, and not the tracker, that is wrong."""
_HEADINGS = {"unit": "Read as", "lost": "Lost by"}
_REMEDIES = {
    inputs.LOW_QUALITY: "Adjust the tracker until it sees the pupils, and calibrate again.",
    inputs.LOW_RATE: "Raise the tracker's rate, or check --time-unit.",
    inputs.FROZEN: "Restart the tracker's software, or check --columns.",
    inputs.NO_PUPIL: "Send pupil size too, or use the default model, which needs none.",
    inputs.ONE_EYE: "Track each eye, or use the default model, which needs one.",
    inputs.EYES_CLOSED: "Ask the wearer to keep their eyes open.",
    OTHER_UNIT: "Send it in the unit of the training data, or train a model on this tracker.",
    DICTATED: "The signal is good, but eyes that hold, step after or pursue a target move alike "
    "whatever the mind does.",
}


@dataclass
class SignalReport:
    """The fields of ``check --json``. What could not be measured is None."""

    source: str
    tracker: str
    samples: int
    duration: float
    rate: float | None
    """Samples a second that arrived, gaps aside."""
    eyes: list[str]
    """``left`` and ``right`` as far as they were measured; ``combined`` if they cannot be told."""
    combined: bool
    """Whether the tracker gives one gaze point for both eyes."""
    pupil: bool
    units: dict[str, str | None]
    valid: float
    valid_by_eye: dict[str, float]
    gaps: int
    longest_gap: float
    noise: float | None
    """The median distance between successive samples, in degrees."""
    centre: list[float] | None
    """The median position, as x and y in degrees."""
    spread: list[float] | None
    """The standard deviation of x and of y, in degrees."""
    read_as: dict[str, str]
    """How the source was read, in words, as in ``Gaze.read_as``."""
    markers: int
    model: str
    needs_screen: bool
    """Whether predictions need ``--screen`` and ``--distance``."""
    blinks_per_minute: float | None = None
    answered: float | None = None
    """The share of the model's shortest windows that it would answer."""
    dictated: float | None = None
    """The share that it would set aside as following a target. Their signal is good."""
    usable: bool = True
    warnings: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        eyes = [f"{eye} ({share:.0%} valid)" for eye, share in self.valid_by_eye.items()]
        units = [f"{name} in {unit}" for name, unit in self.units.items() if unit]
        answers = _shown(self.answered, "answers {:.0%} of windows")
        facts = {
            "Tracker": self.tracker,
            "Samples": f"{self.samples:,} in {self.duration:,.2f} s",
            "Markers": f"{self.markers:,}",
            "Rate": _shown(self.rate, "{:.1f} Hz"),
            "Eyes": "one gaze point for both" if self.combined else ", ".join(eyes) or "none",
            "Units": ", ".join(units + ["no pupil size"] * (not self.pupil)),
            **{_HEADINGS.get(key, key.capitalize()): text for key, text in self.read_as.items()},
            "Spread": _shown(
                self.spread and self.centre and self.spread + self.centre,
                "{0[0]:.2f} by {0[1]:.2f} degrees, about {0[2]:.1f}, {0[3]:.1f}",
            ),
            "Valid": f"{self.valid:.1%}",
            "Gaps": f"{self.gaps:,}, the longest {self.longest_gap:.2f} s" if self.gaps else "none",
            "Noise": _shown(self.noise, "{:.2f} degrees from sample to sample"),
            "Blinks": _shown(self.blinks_per_minute, "{:.0f} a minute"),
            "Model": f"{self.model}: {answers}",
        }
        proviso = ", once --screen and --distance are given" * self.needs_screen
        return [
            self.source,
            *(f"  {name:<8} {fact}" for name, fact in facts.items()),
            *(f"  ! {warning}" for warning in self.warnings),
            f"The signal is usable{proviso}." if self.usable else "The signal is NOT usable.",
        ]


def _shown(value: object, form: str) -> str:
    return "too little data to tell" if value is None else form.format(value)


def inspect(gaze: Gaze, model: Model, *, source: str, model_name: str) -> SignalReport:
    """Measure gaze that has at least one sample."""
    seen = {side: float(np.mean(~np.isnan(x))) for side, x in zip(_SIDES, gaze.samples.T[0::3])}
    by_eye = {} if gaze.tracker.combined else {side: s for side, s in seen.items() if s}
    sized = [not np.isnan(sizes).all() for sizes in gaze.samples.T[2::3]]
    eyes, pupil = list(by_eye), any(sized)
    if gaze.tracker.combined:
        eyes = list(_SIDES) if all(sized) else ["combined"]
    size = "mm" if gaze.tracker.pupil_mm else "the tracker's units"
    rate, gaps = _timing(gaze.time)
    centre, spread = _place(gaze.samples)
    report = SignalReport(
        source=source,
        tracker=gaze.tracker.name + " (simulated)" * gaze.tracker.simulated,
        samples=len(gaze.time),
        duration=round(gaze.duration, 6),
        rate=rate,
        eyes=eyes,
        combined=gaze.tracker.combined,
        pupil=pupil,
        units={"gaze": "degrees", "pupil": size if pupil else None},
        valid=float(is_valid(gaze.samples).mean()),
        valid_by_eye=by_eye,
        gaps=len(gaps),
        longest_gap=round(float(gaps.max(initial=0)), 6),
        noise=_noise(gaze.samples),
        centre=centre,
        spread=spread,
        read_as=gaze.read_as,
        markers=len(gaze.markers),
        model=model_name,
        needs_screen=ASSUMED_SCREEN in gaze.warnings,
    )
    if rate and rate < _SLOWEST and len(gaze.time) >= 10:
        report.usable = False
        report.warnings.append(
            f"Timestamps are {1 / rate:.4g} s apart, so they are probably not in seconds. An LSL "
            "stream has to be stamped in seconds, by pylsl.local_clock()."
        )
        return report
    _judge(report, gaze, model)
    report.warnings += [*_advice(report, float(gaps.sum())), *gaze.warnings]
    return report


def _timing(time: Floats) -> tuple[float | None, Floats]:
    """The rate, and the lengths of the gaps."""
    steps = np.diff(time)
    steps = steps[steps > 0]
    if not len(steps):
        return None, steps
    # The median alone would miss dropped samples, and be far too short for bursts.
    brief = steps[steps < MAX_STEP_BACK]
    usual = max(np.median(steps), brief.mean() if len(brief) else 0)
    return round(1 / float(steps[steps < 3 * usual].mean()), 2), steps[steps > max(GAP, 3 * usual)]


def _place(samples: Floats) -> tuple[list[float] | None, list[float] | None]:
    """The median and the standard deviation of the eyes' mean."""
    some = samples[:: len(samples) // _BLOCK + 1]
    eyes = some[is_valid(some)].reshape(-1, 2, 3)[:, :, :2]
    if not len(eyes):
        return None, None
    points = np.nanmean(eyes, axis=1)
    return np.median(points, axis=0).round(3).tolist(), points.std(axis=0).round(3).tolist()


def _noise(samples: Floats) -> float | None:
    stride = len(samples) // _BLOCK + 1
    moves = samples[1::stride] - samples[:-1:stride]
    distances = np.hypot(moves[:, 0::3], moves[:, 1::3])
    distances = distances[~np.isnan(distances)]
    return round(float(np.median(distances)), 4) if len(distances) else None


def _judge(report: SignalReport, gaze: Gaze, model: Model) -> None:
    """Run the model's own preprocessing, short of its network."""
    recipe, length = model.recipe, min(model.recipe.windows)
    buffer = WindowBuffer(length, min(length, max(0.25, gaze.duration / 200)), recipe.preprocessing)
    reasons: Counter[str | None] = Counter()
    blinks, watched, blinked, watch = 0, 0.0, False, TargetWatch(length)
    for start in range(0, len(gaze.time), _BLOCK):
        block = slice(start, start + _BLOCK)
        windows = buffer.push(gaze.time[block], gaze.samples[block])
        reasons.update(_reasons(model, windows, watch))
        blinked |= any(len(window.blinks) for window in windows)
        for window in windows:
            # A loss that the window's edge cuts may be any length, so the edges are not watched.
            edge = min(recipe.preprocessing.blink_max, length / 2)
            blinks += int(((window.blinks[:, 0] > 0) & (window.blinks[:, 0] < length - edge)).sum())
            watched += length - edge
    if not reasons:
        report.warnings.append(
            f"No stretch is as long as a window ({length:g} s). Record for longer."
        )
        slow = (report.rate or 0) < inputs.MIN_SOURCE_RATE
        poor = report.valid < recipe.preprocessing.min_valid
        faults = [inputs.LOW_RATE] * slow + [inputs.LOW_QUALITY] * poor
        report.usable = not faults
        report.warnings += [f"No answer: {fault}. {_REMEDIES[fault]}" for fault in faults]
        return
    total = reasons.total()
    report.answered = reasons.pop(None, 0) / total
    report.blinks_per_minute = round(60 * blinks / watched, 1)
    report.dictated = reasons[DICTATED] / total
    good = report.answered + report.dictated
    report.usable = good >= MIN_ANSWERED
    if not blinked and good * elapsed_seconds(gaze.time)[-1] >= BLINKLESS_SECONDS:
        report.warnings.append(
            "The tracker reports no blinks, unless the wearer made none. The default model works "
            "without them, but one that was trained with blinks may lean towards external."
        )
    remedies = _REMEDIES | _for_pauses(report, gaze.time, length)
    report.warnings += [
        f"No answer for {count / total:.0%} of windows: {reason}. {remedies.get(str(reason), '')}"
        for reason, count in reasons.most_common()
        if count / total >= 0.1
    ]


def _reasons(model: Model, windows: list[Window], watch: TargetWatch) -> list[str | None]:
    """Why each window would get no answer, after those that ``watch`` has seen."""
    recipe, length = model.recipe, min(model.recipe.windows)
    wanted = replace(recipe.inputs, algorithms=())
    encoded = encode(windows, wanted, recipe.preprocessing.min_valid)
    ends = (window.elapsed for window in windows)
    return list(map(watch.judge, ends, *screen(model, length, encoded)))


def _for_pauses(report: SignalReport, time: Floats, length: float) -> dict[str, str]:
    """The remedy for too little gaze, where more of it is missing to pauses than to lost eyes."""
    gaps = _timing(time)[1]
    paused = float(gaps[gaps < MAX_GAP].sum())
    recorded = report.samples / (report.rate or 1)
    if paused <= (1 - report.valid) * recorded:
        return {}
    return {
        inputs.LOW_QUALITY: f"The samples come in stretches of about "
        f"{recorded / (len(gaps) + 1):.1f} s with pauses between, and a window is {length:g} s. "
        "Keep the tracker recording between trials."
    }


def _advice(report: SignalReport, missing: float) -> list[str]:
    shares = report.valid_by_eye
    weak = min(shares, key=shares.__getitem__, default="")
    concerns = {
        f"Only the {weak} eye is tracked, which the default model accepts. If both should be, "
        "check the other eye's camera.": len(shares) == 1,
        f"The {weak} eye is often lost. Adjust its camera.": len(shares) == 2
        and shares[weak] < report.valid - 0.2,
        "Under 60 samples a second, saccade durations and speeds are rough. Raise the rate if the "
        "tracker allows.": (report.rate or 60) < 55,
        "Gaze is noisy, which breaks up fixations. Check the light and the tracker's position, and "
        "calibrate again.": (report.noise or 0) > 0.7,
        f"No samples came for {missing:.1f} s in all. Unless the recording was paused, check the "
        "cable, the Wi-Fi and the load on the tracker's computer.": missing
        > 0.05 * report.duration,
    }
    return [advice for advice, applies in concerns.items() if applies]
