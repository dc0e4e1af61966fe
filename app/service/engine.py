"""Runs jobs on worker threads, and looks after the device."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

from deglare.app import job
from deglare.app.service.health import Health
from deglare.app.service.metrics import Metrics
from deglare.app.service.problems import UnavailableError
from deglare.app.service.queries import Order
from deglare.app.service.rehearsal import rehearse
from deglare.app.service.replies import Reply, pack
from deglare.app.service.uploads import Upload
from deglare.app.settings import MEGA, Settings
from deglare.gpu.device import Device
from deglare.gpu.errors import DeviceError, DeviceMemoryError
from deglare.pipelines.devices import choose_device

logger = logging.getLogger(__name__)

GPU_OUT_OF_MEMORY = "gpu-out-of-memory"
PROBE_SECONDS = 2.0


class Engine:
    def __init__(
        self, settings: Settings, *, device: Device, health: Health, metrics: Metrics
    ) -> None:
        self.max_pixels = round(settings.max_megapixels * MEGA)
        self._device = device
        self._health = health
        self._metrics = metrics
        on_gpu = device.name == "cuda"
        self._may_fall_back = on_gpu and settings.device == "auto"
        # Workers overlap their decoding and encoding, but a GPU computes one job at a time.
        self._device_turn = threading.Lock() if on_gpu else nullcontext()
        self._workers = ThreadPoolExecutor(settings.workers, thread_name_prefix="worker")
        self._warm_up_ended = asyncio.Event()

    async def supervise(self) -> None:
        """Warm up, then probe the device. Returns only if the service cannot go on."""
        try:
            await asyncio.wrap_future(self._workers.submit(rehearse, self._device))
        except Exception:
            logger.exception("The warm-up failed.")
            self._health.failure = "The warm-up failed. `deglare doctor` shows why."
            return
        else:
            self._health.warm = True
            logger.info("Ready.")
        finally:
            self._warm_up_ended.set()
        probe = None
        while not self._health.why_dead():
            # A probe that hangs is a stall like any other, so it is not waited for.
            if probe is None or probe.done():
                probe = asyncio.create_task(asyncio.to_thread(self._probe_device))
            await asyncio.sleep(PROBE_SECONDS)
        self._health.failure = self._health.why_dead()

    async def run(self, upload: Upload, order: Order) -> Reply:
        """Run a job. If cancelled, stop it at its next step, and wait until its memory is free."""
        await self._warm_up_ended.wait()
        if self._health.failure:
            raise UnavailableError(self._health.failure, retry_after=30)
        unwanted = threading.Event()
        in_context = contextvars.copy_context().run
        work = self._workers.submit(in_context, self._work, upload, order, unwanted)
        outcome = asyncio.wrap_future(work)
        try:
            await asyncio.wait([outcome])  # Unlike a plain await, this never cancels it.
            return outcome.result()
        except asyncio.CancelledError:
            unwanted.set()
            await asyncio.gather(outcome, return_exceptions=True)
            raise
        except MemoryError:
            logger.exception("The host ran out of memory. Lower DEGLARE_MAX_MEMORY_MB.")
            raise UnavailableError("The service ran out of memory. Try again.") from None

    def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)

    def _work(self, upload: Upload, order: Order, unwanted: threading.Event) -> Reply:
        with self._step(unwanted) as cancelled:
            decoded = job.decode(
                upload.image,
                outputs=order.outputs,
                format=order.format,
                options=order.options,
                mask=upload.mask,
                media_type=upload.media_type,
                all_frames=order.container == "zip",
                max_pixels=self.max_pixels,
                cancelled=cancelled,
            )
        computed, fallback = self._compute(decoded, unwanted)
        with self._step(unwanted) as cancelled:
            result = job.encode(computed, cancelled=cancelled)
        self._metrics.frames.labels(result.device).inc(len(result.stats))
        for stage, milliseconds in result.timings_ms.items():
            self._metrics.stage_seconds.labels(stage).observe(milliseconds / 1000)
        return pack(result, order.container, fallback=fallback)

    def _compute(
        self, decoded: job.Decoded, unwanted: threading.Event
    ) -> tuple[job.Computed, str | None]:
        """The results, and the reason if the CPU had to stand in."""
        try:
            with self._device_turn, self._step(unwanted) as cancelled:
                return job.compute(decoded, device=self._device, cancelled=cancelled), None
        except DeviceMemoryError:
            if not self._may_fall_back:
                logger.warning("The GPU ran out of memory; the request is refused.")
                raise UnavailableError(
                    "The GPU ran out of memory. Try again, or send a smaller image.", retry_after=5
                ) from None
        except DeviceError:
            logger.exception("The device failed.")
            self._probe_device()
            raise UnavailableError("The GPU failed. Try again.", retry_after=30) from None
        logger.warning("The GPU ran out of memory; finishing on the CPU.")
        self._metrics.fallbacks.inc()
        with self._step(unwanted) as cancelled:
            cpu = choose_device("cpu").device
            return job.compute(decoded, device=cpu, cancelled=cancelled), GPU_OUT_OF_MEMORY

    @contextmanager
    def _step(self, unwanted: threading.Event) -> Iterator[Callable[[], bool]]:
        """A job asks between frames whether it is cancelled, which also shows that it moves."""
        with self._health.watch() as progress:

            def cancelled() -> bool:
                progress()
                return unwanted.is_set()

            yield cancelled

    def _probe_device(self) -> None:
        try:
            with self._health.watch():
                self._device.synchronise()
        except DeviceError:
            logger.exception("The CUDA context is broken.")
            self._health.failure = "The CUDA context is broken. The service must restart."
