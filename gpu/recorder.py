"""A device that computes nothing, and notes what it is asked as a `Schedule`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.gpu.device import Device
from deglare.gpu.language import Array, Kernel, Shape
from deglare.gpu.schedule import Buffer, Layouts, Schedule, Step


class Recorder(Device):
    def __init__(self, inputs: Layouts) -> None:
        self._slots: list[Buffer] = []
        self._steps: list[Step] = []
        self._constants: dict[int, NDArray[Any]] = {}
        self.inputs = {name: self.empty(shape, dtype) for name, shape, dtype in inputs}
        self.repeatable = True
        """False once the work has read a result: other inputs might lead it to other steps."""

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Any:
        self._slots.append(Buffer(len(self._slots), tuple(shape), np.dtype(dtype)))
        return self._slots[-1]

    def clear(self, array: Array) -> None:
        self._steps.append(Step("clear", (array,)))

    def copy_into(self, target: Array, source: Array) -> None:
        self._steps.append(Step("copy_into", (target, source)))

    def holds(self, array: object) -> bool:
        return isinstance(array, Buffer)

    def upload(self, array: NDArray[Any]) -> Any:
        assert self.holds(array), "a schedule's arrays are its inputs, or constants"
        return array

    def constant(self, array: NDArray[Any]) -> Any:
        constant = self.empty(array.shape, array.dtype)
        self._constants[constant.slot] = array
        return constant

    def download(self, *arrays: Array) -> list[NDArray[Any]]:
        self.repeatable = False
        return [np.zeros(array.shape, array.dtype) for array in arrays]

    def launch(self, kernel: Kernel[...], arguments: list[Any]) -> None:
        self._steps.append(Step(kernel, tuple(arguments)))

    def schedule(self, outputs: Mapping[str, Any]) -> Schedule:
        given = {buffer.slot for buffer in self.inputs.values()} | set(self._constants)
        kept, own = set(given), dict[str, Any]()
        for name, buffer in outputs.items():
            own[name] = self.copy(buffer) if buffer.slot in kept else buffer
            kept.add(own[name].slot)
        scratch = [buffer for buffer in self._slots if buffer.slot not in given]
        return Schedule(self._steps, self.inputs, own, self._constants, scratch)
