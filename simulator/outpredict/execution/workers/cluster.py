"""Playing on a Dask cluster. Each Dask thread monitors a worker process, as a local thread does."""

import platform
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from outpredict.core.errors import InputError
from outpredict.execution.job import Job
from outpredict.execution.scheduling.scheduler import Scheduler
from outpredict.execution.scheduling.tasks import Task, TaskResult
from outpredict.execution.workers.pool import VariantLimits, WorkerPool, WorkerProcess, list_limits

try:
    import distributed
except ImportError:
    raise InputError("a cluster needs Dask: pip install 'outpredict[cluster]'") from None

_MODULES = ["outpredict", "mesa", "numba", "numpy", "pydantic", "scipy", "sklearn", "xgboost"]


def play_on_cluster(cluster: Any, job: Job, scheduler: Scheduler) -> None:
    """Play the tasks that `scheduler` makes of `job` on `cluster`, an address or a Dask client."""
    with ExitStack() as stack:
        is_address = isinstance(cluster, str)
        client = stack.enter_context(_connect_client(cluster)) if is_address else cluster
        if not client.nthreads():
            scheduler.note("Waiting for the cluster's first worker.")
            client.wait_for_workers(1)
        _compare_versions(client, scheduler.note)
        name = f"outpredict-{uuid.uuid4()}"
        client.register_plugin(_CleanupPlugin(client.id, name), name=name)
        stack.callback(client.unregister_scheduler_plugin, name)
        client.register_plugin(_JobPlugin(job.pickled, list_limits(job.variants)), name=name)
        stack.callback(client.unregister_worker_plugin, name)
        pool = stack.enter_context(WorkerPool(scheduler))
        while not scheduler.is_finished:  # workers may join, and a spare task hides the latency
            count = sum(client.nthreads().values()) + 1
            if count == 1 and scheduler.worker_count > 1:
                scheduler.note("The cluster has lost all its workers. Waiting for another.")
            scheduler.worker_count = count
            for _ in range(count - len(pool.threads)):
                pool.add_worker(_RemoteWorker(client, name))
            scheduler.wait_until_finished(1.0)


class _JobPlugin(distributed.WorkerPlugin):  # type: ignore[misc]
    """Holds the pickled `job` on each Dask worker, so that data and plugin files are sent once."""

    def __init__(self, job: bytes, limits: list[VariantLimits]) -> None:
        self.job, self.limits = job, limits
        self.processes: dict[int, WorkerProcess] = {}

    def play_task(self, task: Task) -> TaskResult:
        """Play `task` in the worker process of the calling thread."""
        process = WorkerProcess(lambda: self.job, self.limits)
        return self.processes.setdefault(threading.get_ident(), process).play_task(task)

    def teardown(self, worker: object) -> None:
        for process in list(self.processes.values()):
            process.stop()


class _CleanupPlugin(distributed.SchedulerPlugin):  # type: ignore[misc]
    """Removes the `_JobPlugin` called `name` if the client with id `client` is killed."""

    def __init__(self, client: str, name: str) -> None:
        self.client, self.name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client and self.name in scheduler.worker_plugins:
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)
            scheduler.remove_plugin(self.name)


def _play_remote_task(plugin_name: str, task: Task) -> Any:
    """On a Dask worker, play `task` of the job that the plugin `plugin_name` holds."""
    return distributed.get_worker().plugins[plugin_name].play_task(task)


class _RemoteWorker:
    """Submits one task at a time to `client`. Dask picks a worker, and retries if it is lost."""

    def __init__(self, client: Any, plugin_name: str) -> None:
        self.client, self.plugin_name, self.is_stopped = client, plugin_name, False

    def start(self) -> None: ...

    def play_task(self, task: Task) -> Any:
        future = self.client.submit(_play_remote_task, self.plugin_name, task, pure=False)
        while not self.is_stopped:
            with suppress(TimeoutError):
                return future.result(timeout=0.5)
        future.cancel()
        raise RuntimeError("the run was stopped")

    def stop(self) -> None:
        self.is_stopped = True

    close = stop


def _connect_client(address: str) -> Any:
    """Return a client of the Dask scheduler at `address`."""
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"can't reach a Dask scheduler at {address}: {error}") from None


def _compare_versions(client: Any, note: Callable[[str], None]) -> None:
    """Raise if a worker of `client` has another Python or Outpredict; `note` other mismatches."""
    versions = client.get_versions(packages=_MODULES)
    local, minor_version = versions["client"]["packages"], list(platform.python_version_tuple()[:2])
    for address, worker in versions["workers"].items():
        remote = worker["packages"]
        for name in ("python", *_MODULES):
            if local.get(name) != remote.get(name):
                mismatch = f"worker {address} has {name} {remote.get(name)}, not {local.get(name)}"
                if name == "outpredict" or (
                    name == "python" and remote[name].split(".")[:2] != minor_version
                ):
                    raise InputError(f"{mismatch}. Install the same version everywhere.")
                note(f"The {mismatch}; its results may differ in rounding.")
