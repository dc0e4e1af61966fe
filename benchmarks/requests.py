"""HTTP on loopback, beside a service that runs the recipe. The clients share the machine."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import cv2

from benchmarks.frames import Frames, Image
from benchmarks.results import Row, Tables
from benchmarks.servers import RECIPE, Service, serving
from benchmarks.timing import TURNS, mean_milliseconds
from deglare.gpu.device import Device
from deglare.pipelines.exercises import warm_up

CLIENTS = 4
REQUESTS = {"384x288": 1200, "1080p": 250}
ROUTES = [
    (".jpg", "/v1/mask"),
    (".jpg", "/v1/filled"),
    (".png", "/v1/filled"),
    (".jpg", "/v1/filled?format=jpeg"),
    (".jpg", "/v1/diffuse"),
    (".jpg", "/v1/process"),
    (".jpg", "/v1/process?format=zip"),
    (".jpg", "/v1/process?preset=paper"),
]


def measure(device: Device, frames: Frames) -> Tables:
    warm_up(device)  # leaves the kernels in the cache
    throughput: list[Row] = []
    latency: list[Row] = [{"Route": f"`{path}`", "Input": kind[1:]} for kind, path in ROUTES]
    with serving(device=device.name) as own, serving(RECIPE) as peer:
        for size, count in REQUESTS.items():
            name, images = frames.typical(size)
            bodies = _files(images, ".jpg")
            peer_bytes, own_bytes = (sum(map(_filling(each), bodies)) for each in (peer, own))
            turns = [
                [_throughput(each, bodies, -(-count // TURNS)) for each in (peer, own)]
                for _ in range(TURNS)
            ]
            peer_rate, rate = map(median, zip(*turns, strict=True))
            throughput.append(
                {
                    "Frames": name,
                    "Recipe, requests/s": peer_rate,
                    "deglare, requests/s": rate,
                    "× recipe": rate / peer_rate,
                    "PNG size × recipe's": own_bytes / peer_bytes,
                }
            )
            for row, (kind, path) in zip(latency, ROUTES, strict=True):
                post = partial(_post, own, path)
                row[f"{size}, ms"] = mean_milliseconds(post, _files(images, kind))
    with TemporaryDirectory() as empty, serving(device=device.name, cache_dir=empty) as first:
        starts = {"The first": first, "With cached kernels": own}
    start: list[Row] = [
        {"Start": name, "Seconds to ready": each.seconds_to_ready} for name, each in starts.items()
    ]
    return {"throughput": throughput, "latency": latency, "start": start}


def _files(images: list[Image], kind: str) -> list[bytes]:
    return [cv2.imencode(kind, image[..., ::-1])[1].tobytes() for image in images]


def _post(service: Service, path: str, body: bytes) -> int:
    """Through the leanest client there is, since its time is taken from the server's."""
    connection = HTTPConnection(service.url.removeprefix("http://"))
    connection.request("POST", path, body)
    with connection.getresponse() as reply:
        content = reply.read()
    connection.close()
    if reply.status != 200:
        raise SystemExit(f"{path} answered {reply.status}: {content[:200]!r}")
    return len(content)


def _filling(service: Service) -> Callable[[bytes], int]:
    return partial(_post, service, "/v1/filled")


def _throughput(service: Service, bodies: list[bytes], count: int) -> float:
    start = perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(_filling(service), islice(cycle(bodies), count)))
    return count / (perf_counter() - start)
