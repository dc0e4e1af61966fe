"""A schedule as a CUDA graph: one call launches all of its kernels, on buffers of its own."""

import threading
from collections.abc import Hashable
from typing import Any

import cupy

from deglare.gpu.dependencies import predecessors
from deglare.gpu.device import Device
from deglare.gpu.schedule import Schedule, Step

MOST_IDLE_BYTES = 1 << 30
MOST_IDLE_GRAPHS = 16


class Graph:
    """Serves one frame at a time."""

    def __init__(self, device: Device, schedule: Schedule) -> None:
        device.compile([schedule])
        self._slots = {slot: device.constant(array) for slot, array in schedule.constants.items()}
        own = *schedule.inputs.values(), *schedule.scratch
        self._slots |= {slot: device.empty(shape, dtype) for slot, shape, dtype in own}
        self.nbytes = sum(buffer.nbytes for buffer in own)
        self.inputs = {name: self._slots[buffer.slot] for name, buffer in schedule.inputs.items()}
        self.outputs = {name: out.among(self._slots) for name, out in schedule.outputs.items()}
        self._graph = self._captured(device, schedule.steps)

    def launch(self) -> None:
        self._graph.launch()

    def _captured(self, device: Device, steps: list[Step]) -> Any:
        """A step goes on in the stream of a predecessor, or else branches off in a new one."""
        order, origin = predecessors(steps), _private_stream()
        origin.begin_capture()
        start, ends = origin.record(), list[Any]()
        streams: dict[int, Any] = {}  # by the last step in each
        try:
            for index, (step, earlier) in enumerate(zip(steps, order, strict=True)):
                last = max(earlier & streams.keys(), default=-1)
                stream = streams[index] = streams.pop(last, None) or _private_stream()
                for event in [ends[other] for other in earlier] or [start]:
                    stream.wait_event(event)
                with stream:
                    step.run(device, self._slots)
                ends.append(stream.record())
        finally:
            for stream in streams.values():
                ends.append(stream.record())
                origin.wait_event(ends[-1])
            graph = origin.end_capture()  # while its streams and events still exist
        return graph


def _private_stream() -> Any:
    """It never waits for the default stream, so other threads may go on using that."""
    return cupy.cuda.Stream(non_blocking=True)


class IdleGraphs:
    """Those that were used last, within a bound on their number and their memory."""

    def __init__(self) -> None:
        self._graphs: list[tuple[Hashable, Graph]] = []  # oldest first
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> Graph | None:
        with self._lock:
            for index in reversed(range(len(self._graphs))):
                if self._graphs[index][0] == key:
                    return self._graphs.pop(index)[1]
        return None

    def put(self, key: Hashable, graph: Graph) -> None:
        if graph.nbytes > MOST_IDLE_BYTES:
            return
        with self._lock:
            self._graphs = [*self._graphs, (key, graph)][-MOST_IDLE_GRAPHS:]
            while sum(kept.nbytes for _, kept in self._graphs) > MOST_IDLE_BYTES:
                del self._graphs[0]

    def clear(self) -> bool:
        """Whether that freed anything."""
        with self._lock:
            dropped, self._graphs = self._graphs, []
        return bool(dropped)
