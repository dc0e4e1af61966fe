"""Runs the application under uvicorn, until a signal or a fault that only a restart mends."""

import asyncio
import logging
import os
import signal
import socket
import ssl
import sys
import threading
from pathlib import Path

import uvicorn

from deglare.app.logs import configure_logging
from deglare.app.service.application import create_app
from deglare.app.service.connection import Connection, StreamConnection
from deglare.app.service.health import Health
from deglare.app.service.live import max_frame_bytes
from deglare.app.service.service import Service
from deglare.app.settings import Settings, misspelt_variables
from deglare.errors import DeglareError
from deglare.pipelines.devices import Choice, choose_device
from deglare.pipelines.exercises import compile_everything

logger = logging.getLogger(__name__)

# Long enough for probes to see the failure. The exit then serves Docker and systemd, which
# restart a process that ends, but not one that is unhealthy.
FAILED_SECONDS = 30

# Longer than clients and load balancers keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 75


class StartError(DeglareError):
    """The service cannot start with these settings."""


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(_configure(service))
        self.service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # The port comes first, so that a taken one is reported without waiting for a warm-up.
        await super().startup(sockets)
        self._supervisor = asyncio.create_task(self._supervise())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        self._supervisor.cancel()
        self.service.engine.close()

    async def _supervise(self) -> None:
        logger.info("Warming up. The first start compiles kernels, and so takes longer.")
        await self.service.engine.supervise()
        logger.error("%s Stopping.", self.service.health.failure)
        if self.service.health.warm:
            await asyncio.sleep(FAILED_SECONDS)
        self.should_exit = True


def run_server(settings: Settings) -> None:
    configure_logging(settings.log_level)
    for given, meant in misspelt_variables().items():
        logger.warning("%s is not a setting of the service. Did you mean %s?", given, meant)
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_an_upgrade)
    _forbid_core_dumps()

    # uvicorn raises the signal again once requests are finished. It should end the process then,
    # without waiting for a warm-up that may still be compiling.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A GPU is checked in the warm-up, so that the port is open while its kernels compile.
    hoped = choose_device(settings.device, checked=False)
    health = _serve(settings, hoped)
    if health.failure and not health.warm and hoped.device.name == "cuda":
        checked = choose_device(settings.device)
        if checked.device is not hoped.device:
            health = _serve(settings, checked)
    if health.failure:
        os._exit(1)  # A plain exit would wait for a thread that is stuck.


def _serve(settings: Settings, choice: Choice) -> Health:
    name = choice.device.name
    logger.info(f"Computing on {name}. {choice.reason}".rstrip(), extra={"device": name})
    service = Service(settings, choice)
    threading.Thread(target=_prepare_the_rest, args=[service], name="compiler", daemon=True).start()
    Server(service).run()
    return service.health


def _prepare_the_rest(service: Service) -> None:
    """Other presets and depths. A request that comes sooner compiles what it needs itself."""
    service.health.wait_until_warm()
    compile_everything(service.choice.device)
    logger.info("Every kernel is compiled.")


def _configure(service: Service) -> uvicorn.Config:
    settings = service.settings
    password = settings.ssl_keyfile_password
    config = uvicorn.Config(
        create_app(service),
        host=settings.host,
        port=settings.port,
        http=Connection,
        ws=StreamConnection,
        ws_max_size=max_frame_bytes(service),
        # Frames are compressed already, and a pong would wait behind those of a fast client.
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_timeout,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
        ssl_keyfile_password=password.get_secret_value() if password else None,
        ssl_ca_certs=settings.ssl_ca_certs,
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.ssl_ca_certs else ssl.CERT_NONE,
    )
    try:
        config.load()
    except OSError as error:
        raise StartError(
            f"The TLS files cannot be used ({error}). They must be PEM, and the key and its "
            "password must fit the certificate."
        ) from error
    return config


def _is_not_about_an_upgrade(record: logging.LogRecord) -> bool:
    """Declining HTTP/2 is normal, and the lines about WebSockets quote queries, keys and frames."""
    about_websockets = Path(record.pathname).parent.name == "websockets"
    return not about_websockets and record.funcName != "_unsupported_upgrade_warning"


def _forbid_core_dumps() -> None:
    """A crash in a codec would otherwise write every image in memory to disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
