"""What a network sees of a window: explicit features and ITS images."""

from streamgaze.features.course import COURSE_FEATURES
from streamgaze.features.events import Events, detect_events
from streamgaze.features.explicit import FEATURES
from streamgaze.features.flow import FLOW_FEATURES
from streamgaze.features.holes import HOLE_FEATURES
from streamgaze.features.images import ALGORITHMS, IMAGE_SIZE, expand, its_images
from streamgaze.features.inputs import FEATURE_VERSION, Encoded, Inputs, encode, refusals
from streamgaze.features.measuring import explicit_features
from streamgaze.features.own import register_feature
from streamgaze.features.registry import FAMILIES, Family, register
from streamgaze.features.scanpath import SCANPATH_FEATURES, scanpath_features

__all__ = [
    "ALGORITHMS",
    "COURSE_FEATURES",
    "FAMILIES",
    "FEATURES",
    "FEATURE_VERSION",
    "FLOW_FEATURES",
    "HOLE_FEATURES",
    "IMAGE_SIZE",
    "SCANPATH_FEATURES",
    "Encoded",
    "Events",
    "Family",
    "Inputs",
    "detect_events",
    "encode",
    "expand",
    "explicit_features",
    "its_images",
    "refusals",
    "register",
    "register_feature",
    "scanpath_features",
]
