"""Settings for liblsl, which reads them once, at its first use in a process."""

import os
from pathlib import Path

_HERE = Path(__file__).parent
_QUIET = str(_HERE / "lsl_quiet.cfg")


def quiet() -> None:
    """Keep liblsl's own log off the console, unless the lab has settings of its own."""
    places = (".", os.path.expanduser("~/lsl_api"), "/etc/lsl_api")
    if not any(os.path.isfile(os.path.join(place, "lsl_api.cfg")) for place in places):
        os.environ.setdefault("LSLAPICFG", _QUIET)


def keep_on_this_machine() -> None:
    """Neither look for streams on other machines nor answer those who look from there."""
    if os.environ.get("LSLAPICFG", _QUIET) == _QUIET:
        os.environ["LSLAPICFG"] = str(_HERE / "lsl_local.cfg")
