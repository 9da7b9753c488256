"""Where folds run: here, in local processes or on a Dask cluster. Finished folds are kept."""

import json
import logging
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.models.engine import pick_device
from streamgaze.training.dataset import Dataset
from streamgaze.training.jobs import Job, Outcome, run_job

log = logging.getLogger(__name__)

MAX_DEFAULT_PROCESSES = 8
CONNECT_SECONDS = 10
_SHARED_BYTES = 2**20
_WORTH_PROCESSES = 150_000
"""Example-epochs of the slim network below which starting processes costs more than it saves."""


class Workers(ExitStack):
    """Runs jobs. ``store`` is the folder for finished folds, and ``scheduler`` a Dask address."""

    def __init__(
        self, store: Path | None = None, processes: int | None = None, scheduler: str | None = None
    ) -> None:
        super().__init__()
        self.store, self.processes = store, processes
        self.reused = 0
        self._client = self.enter_context(_connect(scheduler)) if scheduler else None

    def run(
        self, dataset: Dataset, jobs: list[Job], study_digest: str, advance: Callable[[str], None]
    ) -> list[Outcome]:
        keys = [job.key(study_digest) for job in jobs]
        outcomes = {key: kept for key in keys if (kept := self._kept(key))}
        self.reused += len(outcomes)
        waiting = {key: job for key, job in zip(keys, jobs) if key not in outcomes}
        for _ in range(len(jobs) - len(waiting)):
            advance("kept from an earlier run")
        if waiting:
            place = self._on_cluster if self._client else self._locally
            for key, outcome in place(dataset, waiting):
                self._keep(key, outcome)
                outcomes[key] = outcome
                advance(waiting[key].fold.name)
        return [outcomes[key] for key in keys]

    def _locally(self, dataset: Dataset, jobs: dict[str, Job]) -> Iterator[tuple[str, Outcome]]:
        processes = min(
            self.processes or _default_processes(dataset, list(jobs.values())), len(jobs)
        )
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
        sent = _Packed(dataset) if processes > 1 else dataset
        with _children_ignore_ctrl_c():
            results = parallel(joblib.delayed(_keyed)(key, sent, job) for key, job in jobs.items())
        try:
            yield from results
        except joblib.externals.loky.process_executor.TerminatedWorkerError:
            raise StreamgazeError(
                "A fold's process was killed, most likely for lack of memory. Run the command "
                "again with --jobs 1; finished folds are kept."
            ) from None

    def _on_cluster(self, dataset: Dataset, jobs: dict[str, Job]) -> Iterator[tuple[str, Outcome]]:
        from distributed import KilledWorker, as_completed

        assert self._client is not None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task it stays with the scheduler; scattered data would die with its worker.
            shared = self._client.submit(_same, dataset, pure=False)
            futures = [
                self._client.submit(_keyed, key, shared, job, pure=False)
                for key, job in jobs.items()
            ]
        try:
            for future in as_completed(futures, loop=self._client.loop):
                yield future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            raise StreamgazeError(
                f"The Dask cluster failed ({type(error).__name__}). Check its scheduler and its "
                "workers' memory, then run the command again; finished folds are kept."
            ) from None

    def _kept(self, key: str) -> Outcome | None:
        if self.store is None or not (path := self.store / f"{key}.json").is_file():
            return None
        try:
            return Outcome(**json.loads(path.read_text(encoding="utf-8")))
        except (ValueError, TypeError):
            return None  # cut off while it was written

    def _keep(self, key: str, outcome: Outcome) -> None:
        if self.store is not None:
            self.store.mkdir(parents=True, exist_ok=True)
            (self.store / f"{key}.json").write_text(json.dumps(asdict(outcome)), encoding="utf-8")


class _Packed:
    """Arrives as the dataset. It is pickled once, into a few arrays that joblib shares between
    processes, and not for each job with every window's small arrays.
    """

    def __init__(self, dataset: Dataset) -> None:
        large: list[np.ndarray] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _SHARED_BYTES):
                large.append(np.asarray(buffer.raw()))
            return small

        rest = np.frombuffer(pickle.dumps(dataset, 5, buffer_callback=is_small), np.uint8)
        self._unpack = partial(pickle.loads, buffers=large), (rest,)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpack


def _keyed(key: str, dataset: Dataset, job: Job) -> tuple[str, Outcome]:
    return key, run_job(dataset, job)


def _same(dataset: Dataset) -> Dataset:
    return dataset


def _default_processes(dataset: Dataset, jobs: list[Job]) -> int:
    settings = jobs[0].settings
    work = sum(len(dataset.rows(job.fold.train)) for job in jobs) * min(settings.epochs, 30)
    light = settings.arch in ("slim", "explicit") and not settings.preset
    if pick_device(settings.device).type != "cpu" or work * (1 if light else 20) < _WORTH_PROCESSES:
        return 1
    return min(joblib.cpu_count(), MAX_DEFAULT_PROCESSES)


@contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """Processes inherit an ignored signal. Their parent ends them, with no traceback from each."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise StreamgazeError(
            "--scheduler needs Dask. Install the dask extra of streamgaze, here and on each worker."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise StreamgazeError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "its address, such as tcp://localhost:8786."
        ) from None
    if not client.nthreads():
        log.warning("The cluster has no workers yet. Folds start when one joins.")
    return client
