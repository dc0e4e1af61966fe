"""The bridge's main loop: poll, work through the queue, and wait out faults."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from threading import Event

from deglare.app.bridge.arrivals import Arrivals
from deglare.app.bridge.derivation import Derivation
from deglare.app.bridge.errors import GoneError, LastingError, PassingError
from deglare.app.bridge.orthanc import Orthanc
from deglare.app.bridge.selection import Selection
from deglare.app.bridge.service import Service
from deglare.app.bridge.settings import BridgeSettings
from deglare.app.bridge.state import State, Task, own_state

LONGEST_OUTAGE_WAIT = 30  # seconds
LONGEST_RETRY_WAIT = 3600

log = logging.getLogger(__name__)


def run_bridge(settings: BridgeSettings, stop: Event) -> None:
    """Follow Orthanc until `stop` is set. Instances under way are finished first."""
    orthanc = Orthanc(str(settings.orthanc), timeout=settings.timeout, auth=settings.orthanc_auth)
    service = Service(
        str(settings.service), timeout=settings.timeout, headers=settings.service_headers
    )
    with closing(orthanc), closing(service), own_state(settings.state) as state:
        log.info("Bridge started", extra={"state": str(settings.state)})
        _Loop(settings, orthanc, service, state, stop).run()


class _Loop:
    """An outage, however long, costs an instance at most one attempt: after any failure, no
    instance is tried until both servers have answered a request that does not involve it.
    """

    def __init__(
        self,
        settings: BridgeSettings,
        orthanc: Orthanc,
        service: Service,
        state: State,
        stop: Event,
    ) -> None:
        self._settings, self._service, self._state, self._stop = settings, service, state, stop
        selection = Selection(
            modalities=settings.modalities, sop_classes=settings.sop_classes, match=settings.match
        )
        self._arrivals = Arrivals(orthanc, state, selection, since=settings.start)
        self._derivation = Derivation(orthanc, service, selection, settings.outputs)

    def run(self) -> None:
        failures = 0
        service_checked = False
        with ThreadPoolExecutor(self._settings.parallel) as pool:
            while not self._stop.is_set():
                try:
                    more_changes = self._arrivals.poll()
                    if not service_checked:
                        self._service.check_ready()
                        service_checked = True
                        log.info("Orthanc and the service are ready")
                    more_work = self._work(pool)
                except PassingError as error:
                    service_checked = False
                    wait = self._back_off(failures, LONGEST_OUTAGE_WAIT)
                    failures += 1
                    log.warning("Paused", extra={"cause": str(error), "seconds": wait})
                else:
                    failures = 0
                    wait = 0 if more_changes or more_work else self._settings.interval
                self._stop.wait(wait)

    def _work(self, pool: ThreadPoolExecutor) -> bool:
        """Work until the next poll is due. False if nothing is left to do."""
        deadline = time.monotonic() + self._settings.interval
        while not self._stop.is_set():
            if tasks := self._state.due(self._settings.parallel):
                # Retries go alone: a file that crashes the service must not fail its neighbours.
                self._attempt(tasks[:1] if any(task.attempts for task in tasks) else tasks, pool)
            elif not self._arrivals.search():  # New images go before the backlog.
                return False
            if time.monotonic() >= deadline:
                break
        return True

    def _attempt(self, tasks: list[Task], pool: ThreadPoolExecutor) -> None:
        running: dict[Task, Future[None]] = {}
        for task in tasks:
            if task.attempts >= self._settings.attempts:
                self._give_up(task, None)
            else:
                self._state.begin(task.instance, retry_in=self._retry_wait(task))
                running[task] = pool.submit(self._derivation.complete, task.instance)

        errors = {task: future.exception() for task, future in running.items()}
        for task, error in errors.items():
            self._settle(task, error)
        for error in errors.values():
            if isinstance(error, PassingError):
                raise error

    def _settle(self, task: Task, error: BaseException | None) -> None:
        match error:
            case None:
                self._state.finish(task.instance)
            case GoneError():
                log.info("Skipped", extra={"instance": task.instance, "reason": "it was deleted"})
                self._state.finish(task.instance)
            case PassingError() if task.attempts + 1 < self._settings.attempts:
                log.warning("Will retry", extra={"instance": task.instance, "cause": str(error)})
                self._state.postpone(task.instance, str(error), seconds=self._retry_wait(task))
            case PassingError() | LastingError():
                self._give_up(task, str(error))
            case _:  # Its message might quote the instance.
                self._give_up(task, f"The bridge failed with {type(error).__name__}.")

    def _give_up(self, task: Task, cause: str | None) -> None:
        log.error("Lasting fault", extra={"instance": task.instance, "cause": cause})
        self._state.give_up(task.instance, cause)

    def _retry_wait(self, task: Task) -> float:
        return self._back_off(task.attempts, LONGEST_RETRY_WAIT)

    def _back_off(self, failures: int, longest: float) -> float:
        return min(self._settings.interval * 2.0 ** min(failures, 32), longest)
