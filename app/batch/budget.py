"""Shares memory between threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from deglare.app.files import TooLargeError
from deglare.app.settings import MEGA


class Budget:
    def __init__(self, size: int, *, purpose: str) -> None:
        self._size = self._free = size
        self._purpose = purpose
        self._head_of_queue = threading.Lock()  # or small files would starve a large one
        self._freed = threading.Condition()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free."""
        if size > self._size:
            raise TooLargeError(
                f"The file needs about {size / MEGA:,.0f} MB for {self._purpose}, and there are "
                f"{self._size / MEGA:,.0f} MB. Split it, or raise DEGLARE_MAX_MEMORY_MB."
            )
        with self._head_of_queue, self._freed:
            self._freed.wait_for(lambda: size <= self._free)
            self._free -= size
        try:
            yield
        finally:
            with self._freed:
                self._free += size
                self._freed.notify()
