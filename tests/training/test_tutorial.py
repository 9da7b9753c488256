import contextlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_as_written(tmp_path, run):
    blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    for kind, name in (("python", "participant.py"), ("csv", "study.csv")):
        (tmp_path / name).write_text(dict(blocks)[kind], encoding="utf-8")
    lines = [line for kind, text in blocks if kind == "sh" for line in text.splitlines()]
    with contextlib.ExitStack() as second_terminal:
        for program, *arguments in (shlex.split(line, comments=True) for line in lines):
            if program == "python":
                child = subprocess.Popen([sys.executable, *arguments], cwd=tmp_path)
                second_terminal.enter_context(child)
                second_terminal.callback(child.kill)
            else:
                patience = ["--wait", 120] if "lsl://tracker" in arguments else []
                said = run(*arguments, *patience, cwd=tmp_path).stderr
                assert "firewall" not in said and "is gone" not in said
                second_terminal.close()

    results = json.loads((tmp_path / "evaluation" / "results.json").read_text(encoding="utf-8"))
    assert results["study"]["people"] == 3
    assert results["balanced_accuracy"] > 0.8
    live = map(json.loads, (tmp_path / "live.jsonl").read_text(encoding="utf-8").splitlines())
    assert {line["state"] for line in live} >= {"external", "internal"}
