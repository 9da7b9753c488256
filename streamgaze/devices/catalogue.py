"""The makers' table formats. `exports` says how to read an entry, and how to write the next."""

from dataclasses import replace

from streamgaze.devices.exports import ColumnSet, Export, direction, point, pupil
from streamgaze.gaze import Tracker

_LEFT_AND_UP = (-1, 1)
"""Right-handed axes with z ahead and y up, whose x therefore points left."""
_TOBII_VALID = (0, 1)
"""The eye was found, or probably was. From 2 to 4 it is doubtful or lost."""

VARJO = Export(
    Tracker("Varjo", head_mounted=True),
    {"rawtimestamp": "ns", "relativeto(unixepoch|videofirstframe)timestamp": "ns"},
    [direction("{eye}forward{axis}", valid="{eye}status"), direction("gazeforward{axis}")],
    [pupil("{eye}pupildiameter(inmm)?"), pupil("{eye}pupilsize", None)],
    {"valid": "status"},
    valid=(2, 3),  # for an eye, compensated and tracked
    needs="rawtimestamp|relativeto.*timestamp|focusdistance",
)
VARJO_UNITY = Export(
    Tracker("Varjo", head_mounted=True),
    {"capturetime": "ns", "logtime": "ms"},
    [
        direction("{eye}(eye)?forward{axis}", valid="{eye}eyestatus"),
        direction("combinedgazeforward{axis}"),
    ],
    [pupil("{eye}pupildiameterinmm"), pupil("{eye}eyepupilsize", None)],
    {"valid": "gazestatus|valid"},
    needs="combinedgazeforwardx?",
)
VIVE = Export(
    Tracker("Vive Pro Eye", head_mounted=True),
    {"time100ns": "100ns", "timestampms": "ms"},
    [
        direction("gazedirect(ion)?{e}{axis}", valid="eyevalid{e}"),
        direction("(verbosedata)?{eye}(eye)?gazedirectionnormalized{axis}"),
        direction("gazedirectionnormalized{eye}{axis}"),
        direction("gazedirect(ion)?c{axis}"),
        direction("(verbosedata)?combined(eyedata)?gazedirectionnormalized{axis}"),
    ],
    [pupil("pupildiameter{e}(mm)?|(verbosedata)?{eye}(eye)?pupildiameter(mm)?")],
    signs=_LEFT_AND_UP,
    # SRanipal's bit for the direction; or a plain flag, where a script has tested it
    valid=[1, *(mask for mask in range(32) if mask & 2)],
    needs="gazedirect[lrc]x|eyevalid[lr]|.*gazedirectionnormalized(left|right)?x?",
)
HOLOLENS = Export(
    Tracker("HoloLens 2", head_mounted=True),
    {"eyedatatimestamp": "ms", "eyedatarelativetimestamp": "ms"},
    [direction("gazedirection{axis}", valid="gazehasvalue")],
    world=True,
    needs="gazehasvalue|eyedatatimestamp",
    events=[["info"]],
)
_ARIA_PITCH = {f"{eye}_y": "pitchradscpf" for eye in ("left", "right")}
ARIA = Export(
    Tracker("Project Aria", head_mounted=True),
    {"trackingtimestampus": "us"},
    [
        ColumnSet({"x": "{eye}yawradscpf", **_ARIA_PITCH}, "rad"),
        ColumnSet({"x": "yawradscpf", "y": "pitchradscpf"}, "rad"),
    ],
    signs=_LEFT_AND_UP,
)
_STUDIO_2_ONLY = "datetimestamp|microsecondtimestamp|stimuliname|camxleft"
TOBII_STUDIO_2 = Export(
    Tracker("Tobii Studio", head_mounted=False),
    {"timestamp": "ms", "microsecondtimestamp": "us", "datetimestamp": "date"},
    [point("gazepoint{axis}{eye}", "px"), point("gazepoint{axis}", "px")],
    [pupil("pupil(size)?{eye}")],
    {"valid": "validity{eye}", "distance": "distance{eye}", "fine": "microsecondtimestamp"},
    valid=_TOBII_VALID,
    needs=_STUDIO_2_ONLY,
    events=[["event", "descriptor"]],
)
TOBII_SCRIPT = replace(  # PyGaze and PsychoPy use Studio's names, for any unit and origin
    TOBII_STUDIO_2,
    tracker=Tracker("Tobii", head_mounted=False),
    gaze=[point("gazepoint{axis}{eye}", None, None)],
    needs="validity(left|right)",
)
TOBII_STUDIO_3 = replace(
    TOBII_STUDIO_2,
    clocks={"recordingtimestamp": "ms", "eyetrackertimestamp": "us", "localtimestamp": "date"},
    gaze=[
        point("gazepoint{eye}{axis}adcspx", "px"),
        point("gazepoint{axis}adcspx", "px"),
        point("gazepoint{eye}{axis}adcsmm", "mm", "bottom-left"),
        point("gazepoint{axis}adcsmm", "mm", "bottom-left"),
        point("gazepoint{axis}mcspx", "px"),
    ],
    others={**TOBII_STUDIO_2.others, "fine": "eyetrackertimestamp"},
    needs="",
    recordings=["recordingname", "participantname"],
    events=[
        ["studioevent", "studioeventdata"],
        ["externalevent", "externaleventvalue"],
        ["keypressevent"],
        ["mouseevent"],
    ],
)
E_PRIME = Export(
    Tracker("Tobii through E-Prime", head_mounted=False),
    {"tettime": "ms", "rttime": "ms"},
    [point("{axis}gazepos{eye}eye", "fraction", valid="validity{eye}eye")],
    [pupil("diameterpupil{eye}eye")],
    {"distance": "distance{eye}eye"},
    valid=_TOBII_VALID,
    recordings=["subject"],
)
E_PRIME_3 = Export(
    E_PRIME.tracker,
    {"rttime": "ms"},
    [
        point("gazepointpositiondisplay{axis}{eye}eye", "fraction"),
        point("gazepointpositiondisplay{axis}", "fraction"),
    ],
    [pupil("pupildiameter{eye}eye")],
    {"valid": "gazepointvalidity{eye}eye", "fine": "rttimemicro"},
    recordings=["subject"],
)
_SDK_POINT = "{eye}gazepointondisplayarea"
TOBII_SDK = Export(
    Tracker("Tobii Pro SDK", head_mounted=False),
    {"systemtimestamp": "us", "devicetimestamp": "us"},
    [ColumnSet({"x": _SDK_POINT + "[x0]", "y": _SDK_POINT + "[y1]"}, "fraction")],
    [pupil("{eye}pupildiameter", pupil_valid="{eye}pupilvalid(ity)?")],
    {"fine": "devicetimestamp", "valid": "{eye}gazepointvalid(ity)?"},
)
TOBII_SDK_HEADSET = replace(
    TOBII_SDK,
    tracker=Tracker("Tobii Pro SDK", head_mounted=True),
    gaze=[direction("{eye}gazedirectionunitvector{axis}", valid="{eye}gazedirectionvalidity")],
    signs=_LEFT_AND_UP,
)
GAZEPOINT = Export(
    Tracker("Gazepoint", head_mounted=False),
    {r"time\d*([ap]m)?": "s"},  # its header holds the date
    [
        point("{e}pog{axis}", "fraction", valid="{e}pogv"),
        point("bpog{axis}", "fraction", valid="bpogv"),
        replace(
            point("fpog{axis}", "fraction", fixating="fpogv", valid="{e}pv"),
            warning="This is Gazepoint's fixation filter (FPOG), which smooths the gaze and does "
            "not mark blinks. Record or export BPOGX, BPOGY and BPOGV too.",
        ),
    ],
    [pupil("{e}pmm", pupil_valid="{e}pmmv"), pupil("{e}pd", None, pupil_valid="{e}pv")],
    events=[["user"]],
)
BEGAZE = Export(
    Tracker("SMI", head_mounted=False),
    {"recordingtimems": "ms", "timeofdayhmsms": "date"},
    [
        point("pointofregard{eye}{axis}px", "px", blink="category{eye}"),
        point("pointofregard(binocular)?{axis}px", "px"),
    ],
    [pupil("pupildiameter{eye}mm"), pupil("pupilsize{eye}xpx", None)],
    {"blink": "categorybinocular"},
    needs="recordingtimems|timeofdayhmsms|categorygroup|trackingratio",
    recordings=["participant"],
    events=[["content"]],
    sample_rows=("categorygroup", "Eye"),
)
PUPIL_CLOUD_SURFACE = Export(
    Tracker("Pupil Cloud, mapped gaze", head_mounted=False),
    {"timestampns": "ns"},
    [
        point("gazepositiononsurface{axis}normalized", "fraction"),
        point("gazepositioninreferenceimage{axis}px", "px"),
    ],
    recordings=["recordingid"],
)

EXPORTS = (
    *(VARJO_UNITY, VARJO, VIVE, HOLOLENS, ARIA, TOBII_STUDIO_3, TOBII_STUDIO_2, TOBII_SCRIPT),
    *(E_PRIME, E_PRIME_3, TOBII_SDK, TOBII_SDK_HEADSET, GAZEPOINT, BEGAZE, PUPIL_CLOUD_SURFACE),
)
"""Those that need nothing but their description. The rest have a reader that completes it."""

SMI = Export(
    Tracker("SMI", head_mounted=False),
    {"time": "us"},
    [point("{e}por{axis}px", "px")],
    [pupil("{e}pupildiametermm"), pupil("{e}mappeddiametermm"), pupil("{e}diax?px", None)],
    needs="time",
    sample_rows=("type", "SMP"),
)
SMI_GLASSES = replace(
    SMI, tracker=Tracker("SMI", head_mounted=True), gaze=[point("bpor{axis}px", "px")]
)

_PRO_LAB_CLOCK = "{}timestamp(ms|[uμ]s)?"
_IN_MM = "(dacs|rcs)?mm"
PRO_LAB_OWN = [
    direction("gazedirection{eye}{axis}((dacs|hucs)norm)?"),
    point("gazepoint{eye}{axis}" + _IN_MM, "mm"),
]
PRO_LAB_PIXELS = [
    point("gazepoint{eye}{axis}((dacs)?px)?", "px"),
    point("gazepoint{axis}((dacs)?px)?", "px"),
]
PRO_LAB = Export(
    Tracker("Tobii", head_mounted=False),
    {_PRO_LAB_CLOCK.format(clock): "" for clock in ("recording", "computer", "eyetracker")},
    [*PRO_LAB_OWN, *PRO_LAB_PIXELS],
    [pupil("pupil(diameter)?{eye}(mm)?")],
    {
        "valid": "validity{eye}",
        "fine": _PRO_LAB_CLOCK.format("eyetracker"),
        "eye_x": "eyeposition{eye}x" + _IN_MM,
        "eye_y": "eyeposition{eye}y" + _IN_MM,
        "distance": "eyeposition{eye}z" + _IN_MM,
        "downward": "gazepoint(left|right)?y((dacs)?px)?",
        "width": "recordingresolutionwidth(px)?",
        "height": "recordingresolutionheight(px)?",
    },
    needs=_PRO_LAB_CLOCK.format("(recording|computer|eyetracker)"),
    recordings=["recordingname", "participantname"],
    events=[["event", "eventvalue"]],
    sample_rows=("sensor", "Eye Tracker"),
)
