"""Starts a server on a free loopback port, and waits until it is ready."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import psutil

DEGLARE = [sys.executable, "-c", "from deglare.app.cli import main; main()"]
RECIPE = [sys.executable, "-m", "uvicorn", "benchmarks.recipe_service:app", "--log-level=warning"]


@dataclass(frozen=True)
class Service:
    url: str
    process: psutil.Process
    seconds_to_ready: float

    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(base_url=self.url, timeout=None, trust_env=False, verify=False)


@contextmanager
def serving(
    command: list[str] | None = None, *, memory_cap: int | None = None, **settings: object
) -> Iterator[Service]:
    """`deglare serve` with these settings, unless another command is given."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [*(command or [*DEGLARE, "serve"]), "--host", "127.0.0.1", "--port", str(port)]
    settings |= {"log_level": "warning", "api_keys": ""}
    env = os.environ | {f"DEGLARE_{name.upper()}": str(value) for name, value in settings.items()}
    with httpx.Client(trust_env=False) as client, psutil.Popen(command, env=env) as process:
        started = time.monotonic()
        try:
            if memory_cap:
                process.rlimit(psutil.RLIMIT_DATA, (memory_cap, memory_cap))
            while not _is_ready(client, url):
                if process.poll() is not None:
                    raise subprocess.CalledProcessError(process.returncode, command)
                time.sleep(0.02)
            yield Service(url, process, time.monotonic() - started)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _is_ready(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(f"{url}/readyz").is_success
    return False
