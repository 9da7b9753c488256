import json
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.participant import solve

from streamgaze import StreamgazeError
from streamgaze.web.task.panel import along_arrows
from streamgaze.web.task.problems import KINDS, LABELS, Problems, Task, plan
from streamgaze.web.task.texts import ENGLISH, load_texts

TEXTS = load_texts()
TASKS = [Task(label, kind) for label in LABELS for kind in KINDS]
seeds = st.integers(0, 2**32)


def drawn(task, count, seed=0):
    problems = Problems(TEXTS, Random(seed))
    return [problems.draw(task) for _ in range(count)]


def passes(problem, number="", text=""):
    return problem.accepts(Problems(TEXTS, Random()).numbers(number), text)


def solution(task, problem, steps=5):
    return solve(TEXTS.tasks[str(task)]["cue"].format(given=problem.given), problem.panel, steps)


@given(seeds, st.integers(1, 5))
def test_the_plan_is_balanced_in_every_pair(seed, rounds):
    order = plan(rounds, Random(seed))
    assert Counter(order) == dict.fromkeys(TASKS, rounds)
    assert all(first.label != second.label for first, second in zip(order[::2], order[1::2]))


@given(seeds, st.sampled_from(TASKS), st.sampled_from(TASKS))
def test_the_panel_does_not_depend_on_the_task_and_its_arrows_pass_every_cell(seed, one, other):
    (first,), (second,) = drawn(one, 1, seed), drawn(other, 1, seed)
    assert first.panel == second.panel
    assert sorted(along_arrows(first.panel)) == sorted(first.panel)
    assert len({cell.word for cell in first.panel}) == 48


@pytest.mark.parametrize("kind", KINDS)
def test_no_problem_comes_twice_even_in_twenty_rounds_with_as_many_repeats(kind):
    assert len({problem.given for problem in drawn(Task("internal", kind), 40)}) == 40


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("steps", [5, 7, 25])
def test_the_slow_and_the_quick_both_have_work_to_report(task, steps):
    for problem in drawn(task, 40):
        assert passes(problem, *solution(task, problem, steps))


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_no_one_guess_passes_more_than_about_one_time_in_ten(task):
    """The guesses are the right answers to other problems, and those that come to mind."""
    problems = drawn(task, 240 if task.label == "external" else 44)
    guesses = {solution(task, problem, steps) for problem in problems[:20] for steps in (3, 6)}
    guesses |= {("500", "abc"), ("1000", "abcde"), ("7", "cat"), ("", "3333"), ("", "333333")}
    guesses |= {(" ".join(map(str, range(12))), "abcdefghijklmnopqrstuvwxyz")}
    best = max(sum(passes(problem, *guess) for problem in problems) for guess in guesses)
    assert best / len(problems) < 0.13
    assert not any(passes(p) or passes(p, p.given, p.given) for p in problems)


@pytest.mark.parametrize(
    ("kind", "given", "right", "wrong"),
    [
        (
            "numerical",
            "55",
            ["440", "439", "440.", "110, 220, 440", "1,760", "1 760", "４４０"],
            ["110", "400"],
        ),
        (
            "verbal",
            "keyboard",
            ["a-b-d-e-k-o-r-y", "ABD", "a, b, d.", "abek", "adbek"],
            ["ab", "keyboard"],
        ),
        (
            "visuospatial",
            "WELCOME",
            ["4420", "4, 4, 2, 0, 0", "4-4-3-0-0-4-4."],
            ["442", "4 3 3 0 0"],
        ),
    ],
)
def test_answers_pass_as_people_type_them(kind, given, right, wrong):
    problem = next(own for own in drawn(Task("internal", kind), 44) if own.given == given)
    assert [typed for typed in right + wrong if passes(problem, typed, typed)] == right


@pytest.mark.parametrize("count", ["6", "6.", " 6 animals", "six", "about 7", "6.0", "5"])
@pytest.mark.parametrize("word", ["{}", "The {}.", "{}s"])
def test_a_count_and_a_word_pass_as_people_type_them(count, word):
    task = Task("external", "verbal")
    (problem,) = drawn(task, 1)
    assert passes(problem, count, word.format(solution(task, problem, 6)[1].upper()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda texts: texts["screens"].pop("done"), "screens.done is missing"),
        (
            lambda texts: texts["tasks"]["internal/verbal"].update(cue="Sortiere"),
            "must hold {given}",
        ),
        (lambda texts: texts["words"].update(animals="Hund Katze"), "animals needs 16"),
        (lambda texts: texts["words"].update(straight_lines="A3"), "no count for C"),
    ],
)
def test_a_flawed_translation_is_told_its_flaw(tmp_path, change, message):
    texts = json.loads(ENGLISH.read_bytes())
    change(texts)
    (tmp_path / "de.json").write_text(json.dumps(texts), "utf-8-sig")
    with pytest.raises(StreamgazeError, match=message):
        load_texts(tmp_path / "de.json")
