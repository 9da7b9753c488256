"""One scanpath as each maker's table, written to the maker's description without our code.

Each writer takes seconds and (n, 6) samples in degrees, and returns a DataFrame. Screens are
``SCREEN``.
"""

import numpy as np
import pandas as pd

SCREEN = {"screen": "53x30cm,1920x1080px", "distance": "60cm"}


def eyes(samples):
    """For each eye: its name, x, y, pupil, and where it is lost."""
    return [
        (eye, *part.T, np.isnan(part[:, 0]))
        for eye, part in (("left", samples[:, :3]), ("right", samples[:, 3:]))
    ]


def vector(x, y):
    """Right, up and ahead; zero where lost."""
    x, y = np.radians(x), np.radians(y)
    return np.nan_to_num([np.cos(y) * np.sin(x), np.sin(y), np.cos(y) * np.cos(x)]).round(6)


def centimetres(x, y):
    """From the screen's centre, right and up."""
    return 60 * np.tan(np.radians([x, y]))


def fractions(x, y, lost=np.nan):
    return np.nan_to_num(centimetres(x, y) / [[53], [-30]] + 0.5, nan=lost).round(6)


def pixels(x, y, lost=np.nan):
    return (fractions(x, y, lost) * [[1920], [1080]]).round(3)


def cells(parts):
    return [f"({', '.join(map(str, row))})" for row in np.transpose(parts).tolist()]


def whole(time, per_second, start=0):
    return (time * per_second).round().astype("int64") + start


def varjo(time, samples):
    table = {"raw_timestamp": whole(time, 1e9), "focus_distance": 1.0}
    table["status"] = np.where(np.isnan(samples[:, 0] + samples[:, 3]), 0, 2)
    for eye, x, y, pupil, lost in eyes(samples):
        table |= {f"{eye}_forward_{axis}": v for axis, v in zip("xyz", vector(x, y))}
        table[f"{eye}_status"] = np.where(lost, 0, 3)
        table[f"{eye}_pupil_diameter_in_mm"] = pupil
    return pd.DataFrame(table)


def varjo_unity(time, samples):
    table = {"CaptureTime": whole(time, 1e9), "CombinedGazeForward": "(0.000, 0.000, 1.000)"}
    for eye, x, y, pupil, lost in eyes(samples):
        table[f"{eye.title()}EyeStatus"] = np.where(lost, "INVALID", "VALID")
        table[f"{eye.title()}EyeForward"] = np.where(lost, "", cells(vector(x, y)))
        table[f"{eye.title()}PupilDiameterInMM"] = pupil
    return pd.DataFrame(table)


def vive(time, samples):
    table = {"time(100ns)": whole(time, 1e7), "time_stamp(ms)": whole(time, 1e3)}
    for eye, x, y, pupil, lost in eyes(samples):
        side = eye[0].upper()
        table[f"eye_valid_{side}"] = np.where(lost, 8, 31)
        table[f"pupil_diameter_{side}(mm)"] = np.where(lost, -1, pupil)
        table |= {f"gaze_direct_{side}.{axis}": v for axis, v in zip("xyz", vector(-x, y))}
    return pd.DataFrame(table)


def hololens(time, samples, heading=0):
    _, x, y, _, lost = eyes(samples)[0]
    table = {"eyeDataTimestamp": whole(time, 1e3), "gazeHasValue": ~lost}
    table |= {f"gazeDirection_{axis}": v for axis, v in zip("xyz", vector(x + heading, y))}
    return pd.DataFrame(table | {"gazePoint_x": 0.1, "gazePoint_y": 0.2, "info": ""})


def aria(time, samples):
    left, pitch, _, right, *_ = np.radians(samples).round(7).T
    table = {"left_yaw_rads_cpf": -left, "right_yaw_rads_cpf": -right, "pitch_rads_cpf": pitch}
    return pd.DataFrame({"tracking_timestamp_us": whole(time, 1e6)} | table)


def _studio(table, samples, name):
    for eye, x, y, pupil, lost in eyes(samples):
        table |= {name.format(a=a, eye=eye.title()): v for a, v in zip("XY", pixels(x, y, -1))}
        table[f"Pupil{eye.title()}"] = np.where(lost, -1, pupil)
        table[f"Validity{eye.title()}"] = np.where(lost, 4, 0)
    return pd.DataFrame(table)


def tobii_studio_2(time, samples):
    table = {"Timestamp": whole(time, 1e3), "Event": "", "StimuliName": ""}
    return _studio(table, samples, "GazePoint{a}{eye}")


def tobii_studio_3(time, samples):
    table = {"ParticipantName": "P1", "RecordingTimestamp": whole(time, 1e3), "StudioEvent": ""}
    return _studio(table | {"StudioEventData": ""}, samples, "GazePoint{eye}{a} (ADCSpx)")


def e_prime(time, samples):
    table = {"Subject": 1, "TETTime": (time * 1e3).round(3)}
    for eye, x, y, pupil, lost in eyes(samples):
        table |= {f"{a}GazePos{eye.title()}Eye": v for a, v in zip("XY", fractions(x, y, -1))}
        table[f"DiameterPupil{eye.title()}Eye"] = np.where(lost, -1, pupil)
        table[f"Validity{eye.title()}Eye"] = np.where(lost, 4, 0)
    return pd.DataFrame(table)


def e_prime_3(time, samples):
    table = {"RTTime": whole(time, 1e3)}
    for eye, x, y, pupil, lost in eyes(samples):
        name = "GazePointPositionDisplay{}" + f"{eye.title()}Eye"
        table |= {name.format(a): v for a, v in zip("XY", fractions(x, y, -1))}
        table[f"PupilDiameter{eye.title()}Eye"] = np.where(lost, -1, pupil)
        table[f"GazePointValidity{eye.title()}Eye"] = (~lost).astype(int)
    return pd.DataFrame(table)


def tobii_sdk(time, samples):
    table = {"system_time_stamp": whole(time, 1e6)}
    for eye, x, y, pupil, lost in eyes(samples):
        table[f"{eye}_gaze_point_on_display_area"] = cells(fractions(x, y))
        table |= {f"{eye}_gaze_point_validity": (~lost).astype(int), f"{eye}_pupil_diameter": pupil}
    return pd.DataFrame(table)


def gazepoint(time, samples):
    """Its fixation flag is 0 for 60 ms in every 200, as it is in saccades."""
    _, x, y, pupil, lost = eyes(samples)[0]
    table = {"TIME(2026/01/02 13:34:49.156)": time, "TIMETICK(f=10000000)": whole(time, 1e7)}
    for point, valid in (("F", ~lost & (whole(time, 1e3) % 200 >= 60)), ("B", ~lost)):
        table |= {f"{point}POG{a}": v for a, v in zip("XY", fractions(x, y, 0))}
        table[f"{point}POGV"] = valid.astype(int)
    return pd.DataFrame(table | {"LPMM": np.nan_to_num(pupil), "USER": ""})


def begaze(time, samples):
    table = {"RecordingTime [ms]": (time * 1e3).round(3), "Participant": "P1"}
    table |= {"Category Group": "Eye", "Content": "-"}
    for eye, x, y, pupil, lost in eyes(samples):
        side = eye.title()
        table[f"Category {side}"] = np.where(lost, "Blink", "Fixation")
        table |= {f"Eye Position {side} {a} [mm]": 30.0 for a in "XYZ"}
        table |= {f"Point of Regard {side} {a} [px]": v for a, v in zip("XY", pixels(x, y, 0))}
        table[f"Pupil Diameter {side} [mm]"] = np.nan_to_num(pupil)
    return pd.DataFrame(table)


def cloud_surface(time, samples):
    table = {"recording id": "a", "timestamp [ns]": whole(time, 1e9)}
    name = "gaze position on surface {} [normalized]"
    return pd.DataFrame(
        table | {name.format(a): v for a, v in zip("xy", fractions(*samples.T[:2]))}
    )


WRITERS = {
    varjo: ",",
    varjo_unity: ";",
    vive: ";",
    hololens: ",",
    aria: ",",
    tobii_studio_2: "\t",
    tobii_studio_3: "\t",
    e_prime: "\t",
    e_prime_3: "\t",
    tobii_sdk: ",",
    gazepoint: ",",
    begaze: "\t",
    cloud_surface: ",",
}
"""Each with its separator."""
