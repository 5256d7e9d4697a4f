"""Keeps several worker processes serving the same two ports."""

import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryDirectory
from typing import TypeAlias

import structlog
from prometheus_client.multiprocess import mark_process_dead

from coordinator.api.calls import METRICS_DIR_VARIABLE
from coordinator.api.ports import address_of, reserve
from coordinator.base.settings import Settings
from shardboard.errors import ShardboardError

OnReady: TypeAlias = Callable[[str, str], None]
Run: TypeAlias = Callable[[Settings, OnReady], None]

_POLL_S = 0.1
# A worker that has not drained and closed by then is stuck.
_EXIT_S = 20

log = structlog.get_logger()


@contextmanager
def on_stop_signals(stop: Callable[[], object]) -> Iterator[None]:
    previous = {
        number: signal.signal(number, lambda *_: stop()) for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def supervise(run: Run, settings: Settings, count: int, on_ready: OnReady) -> None:
    """Calls `run` in `count` processes until a signal. A dead one is replaced; a failed start stops all."""
    stop = threading.Event()
    workers: list[_Worker] = []
    with (
        on_stop_signals(stop.set),
        reserve(settings.host, settings.grpc_port, "gRPC") as grpc,
        reserve(settings.host, settings.http_port, "HTTP") as http,
        _shared_metrics(),
    ):
        ports = {"grpc_port": grpc.getsockname()[1], "http_port": http.getsockname()[1]}
        settings = settings.model_copy(update=ports)
        try:
            workers.extend(_Worker(run, settings) for _ in range(count))
            if all(worker.wait_until_ready(stop) for worker in workers):
                on_ready(address_of(grpc), address_of(http))
            while not stop.is_set():
                wait([worker.process.sentinel for worker in workers], _POLL_S)
                for at, worker in enumerate(workers):
                    if not worker.process.is_alive() and not stop.is_set():
                        log.error("worker died", pid=worker.process.pid, exit_code=worker.process.exitcode)
                        worker.reap()
                        workers[at] = _Worker(run, settings)
                        workers[at].wait_until_ready(stop)
        finally:
            for worker in workers:
                worker.process.terminate()
            for worker in workers:
                worker.reap()


@contextmanager
def _shared_metrics() -> Iterator[None]:
    """Workers inherit the variable, which prometheus_client reads when it is imported."""
    with TemporaryDirectory(prefix="shardboard-metrics-") as directory:
        os.environ[METRICS_DIR_VARIABLE] = directory
        try:
            yield
        finally:
            del os.environ[METRICS_DIR_VARIABLE]


class _Worker:
    def __init__(self, run: Run, settings: Settings) -> None:
        # Threads do not survive a fork, and the program that calls `serve` may have some.
        context = multiprocessing.get_context("spawn")
        self._report, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(run, settings, theirs))
        with theirs:
            self.process.start()

    def wait_until_ready(self, stop: threading.Event) -> bool:
        """False if told to stop first. Raises what kept the worker from starting."""
        while not stop.is_set() and not self._report.poll(_POLL_S):
            pass
        if stop.is_set():
            return False
        try:
            failure = self._report.recv()
        except EOFError:
            failure = ShardboardError("a worker died while starting")
        if failure:
            raise failure
        log.info("worker ready", pid=self.process.pid)
        return True

    def reap(self) -> None:
        self.process.join(_EXIT_S)
        self.process.kill()
        self.process.join()
        self._report.close()
        mark_process_dead(self.process.pid)  # type: ignore[no-untyped-call]


def _work(run: Run, settings: Settings, report: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent

    def stop_with_parent() -> None:
        parent.join()
        shutil.rmtree(os.environ[METRICS_DIR_VARIABLE], ignore_errors=True)
        signal.alarm(_EXIT_S)  # nobody is left to kill a stuck worker
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        run(settings, lambda *_: report.send(None))
    except ShardboardError as error:
        report.send(error)
