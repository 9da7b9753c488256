"""What is installed here, and what a network would run on."""

import platform
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from streamgaze import __version__, liblsl

_PACKAGES = ("torch", "numpy", "numba", "pylsl", "pyzmq", "pupil-labs-realtime-api")


def versions() -> dict[str, str]:
    found = {
        "streamgaze": __version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
    }
    for name in _PACKAGES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "not installed"
    if not liblsl.is_available():
        found["liblsl"] = "missing (so LSL cannot be used)"
    return found


def device() -> str:
    """Told from torch's build and the driver, since loading torch takes seconds."""
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "mps (Apple silicon)"
    card = _nvidia_card()
    if not card:
        return "cpu"
    return f"cuda ({card})" if _torch_has_cuda() else f"cpu (this torch cannot use the {card})"


def _nvidia_card() -> str:
    if not (tool := shutil.which("nvidia-smi")):
        return ""
    try:
        query = [tool, "--query-gpu=name", "--format=csv,noheader"]
        listed = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return listed.stdout.partition("\n")[0].strip()


def _torch_has_cuda() -> bool:
    try:
        build = Path(str(metadata.distribution("torch").locate_file("torch/version.py")))
        return bool(re.search(r"^cuda\b.*= *['\"]", build.read_text("utf-8"), re.MULTILINE))
    except (metadata.PackageNotFoundError, OSError):
        return False
