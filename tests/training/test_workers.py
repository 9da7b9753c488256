import psutil
import pytest
from support.studies import evaluated, invoke

from streamgaze.training import workers

OPTIONS = ("--window", 8, "--epochs", 3, "--leave-one-out", "--augment", "dynamic+mixup")


def predictions(results):
    return results["settings"][0]["predictions"]


@pytest.fixture(scope="module")
def expected(planted, tmp_path_factory):
    return predictions(evaluated(planted, tmp_path_factory.mktemp("expected"), *OPTIONS))


def test_local_processes_give_the_same_results(planted, tmp_path, expected, run):
    run("evaluate", planted, "--out", tmp_path, *OPTIONS, "--jobs", 2)
    assert predictions(evaluated(planted, tmp_path, *OPTIONS, "--force")) == expected


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(
    planted, tmp_path, expected, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        keep, killed = workers.Workers._keep, []

        def keep_and_kill(self, key, outcome):
            keep(self, key, outcome)
            if not killed:
                address = max(client.processing().items(), key=lambda item: len(item[1]))[0]
                nanny = next(n for n in cluster.workers.values() if n.worker_address == address)
                killed.append(nanny.pid)
                psutil.Process(nanny.pid).kill()

        monkeypatch.setattr(workers.Workers, "_keep", keep_and_kill)
        results = evaluated(planted, tmp_path, *OPTIONS, "--scheduler", cluster.scheduler_address)
    assert killed
    assert predictions(results) == expected


def test_a_rerun_skips_the_finished_folds(planted, tmp_path, expected, monkeypatch):
    started, run_job = [], workers.run_job

    def counted(dataset, job):
        started.append(job.fold.name)
        if len(started) == 3:
            raise KeyboardInterrupt
        return run_job(dataset, job)

    monkeypatch.setattr(workers, "run_job", counted)
    first = invoke("evaluate", planted, "--out", tmp_path, "--jobs", 1, *OPTIONS, ok=False)
    assert first.exit_code == 130
    assert predictions(evaluated(planted, tmp_path, *OPTIONS)) == expected
    assert started == [f"fold {k}" for k in (1, 2, 3, 3, 4, 5, 6)]
    evaluated(planted, tmp_path, *OPTIONS, "--force", "--epochs", 1)
    assert len(started) == 13
