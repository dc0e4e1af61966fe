"""Checks that the service stays correct and bounded under load. Linux only.

    python -m benchmarks.load [--requests 10000] [--clients 200] [--seconds 600]

It starts its own `deglare serve` on loopback, prints a table, and exits with 1 if a check fails.
"""

import argparse
import asyncio
import hashlib
import itertools
import json
import struct
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from statistics import median
from typing import Any, NamedTuple

import httpx
import numpy as np
from PIL import Image

from benchmarks.servers import Service, serving
from deglare.pipelines.phantom import phantom

MB = 1_000_000
MOST_GROWTH = 0.05
MEMORY_CAP = 1000 * MB


class Finding(NamedTuple):
    check: str
    passed: bool
    evidence: str


@dataclass(frozen=True)
class Job:
    path: str
    body: dict[str, Any] = field(repr=False)
    status: int = 200


def encode(pixels: np.ndarray, format: str) -> bytes:
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, format)
    return buffer.getvalue()


def claiming(width: int, height: int) -> bytes:
    """A small PNG whose header claims this size."""
    png = encode(phantom(8, 8).image, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def mixed_jobs(sizes: list[tuple[int, int]]) -> Iterator[Job]:
    """Each kind of body and reply, both presets, and three kinds of mistake."""
    for seed, size in enumerate(sizes):
        scene = phantom(*size, seed=seed, glare=2)
        jpeg, png = encode(scene.image, "JPEG"), encode(scene.image, "PNG")
        deep = encode(scene.image[..., 1].astype(np.uint16) * 16, "TIFF")
        yield Job("/v1/filled", {"content": jpeg})
        yield Job("/v1/mask?preset=paper", {"content": png})
        yield Job("/v1/diffuse?format=jpeg", {"files": {"image": jpeg}})
        yield Job("/v1/filled", {"files": {"image": png, "mask": encode(scene.mask, "PNG")}})
        yield Job("/v1/process", {"content": jpeg})
        yield Job("/v1/process?format=zip&outputs=filled,overlay", {"content": deep})
        yield Job("/v1/filled", {"content": png[: len(png) // 2]}, 422)
    yield Job("/v1/mask", {"content": b"not an image"}, 415)
    yield Job("/v1/mask", {"content": claiming(40_000, 25_000)}, 413)


def fingerprint(reply: httpx.Response) -> tuple[int, str]:
    """The status, and a digest of all in the body but timings and the request's id."""
    content = reply.content
    if reply.headers["content-type"].endswith("json"):
        content = json.dumps(reply.json() | {"timings_ms": None, "request_id": None}).encode()
    return reply.status_code, hashlib.sha256(content).hexdigest()


async def replay(
    service: Service, jobs: list[Job], *, clients: int, requests: int, rss: list[int] | None = None
) -> Counter[str]:
    """Send `jobs` one by one, then again from many clients, and sort the replies by comparison."""
    async with service.client() as client:
        serial = [fingerprint(await client.post(job.path, **job.body)) for job in jobs]
    if [status for status, _ in serial] != [job.status for job in jobs]:
        raise SystemExit(f"The serial run gave wrong statuses: {serial}")
    pending = itertools.islice(itertools.cycle(zip(jobs, serial, strict=True)), requests)
    verdicts: Counter[str] = Counter()

    async def judge(client: httpx.AsyncClient, job: Job, expected: tuple[int, str]) -> str:
        try:
            reply = await client.post(job.path, **job.body)
        except httpx.TransportError as error:
            return type(error).__name__
        if reply.status_code == 503 and "retry-after" in reply.headers:
            await asyncio.sleep(int(reply.headers["retry-after"]))
            return "503"
        return "same" if fingerprint(reply) == expected else f"different {reply.status_code}"

    async def keep_asking() -> None:
        async with service.client() as client:
            for job, expected in pending:
                verdicts[await judge(client, job, expected)] += 1
                if rss is not None:
                    rss.append(service.process.memory_info().rss)

    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return verdicts


def tally(verdicts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())


async def check_crowd(service: Service, *, clients: int) -> list[Finding]:
    jobs = [job for job in mixed_jobs([(288, 384), (576, 720)]) if job.status == 200]
    crowd = asyncio.create_task(replay(service, jobs, clients=clients, requests=clients * 5))
    probes = []
    async with service.client() as client:
        while not crowd.done():
            probes.append((await client.get("/healthz")).is_success)
            await asyncio.sleep(0.1)
    verdicts = crowd.result()
    only_good = "same" in verdicts and set(verdicts) <= {"same", "503"}
    return [
        Finding(f"{clients} clients get only correct 200s or 503s", only_good, tally(verdicts)),
        Finding("/healthz answers meanwhile", all(probes), f"{sum(probes)} of {len(probes)}"),
    ]


async def check_endurance(service: Service, *, requests: int) -> list[Finding]:
    jobs, rss = list(mixed_jobs([(64, 80), (97, 131), (144, 192)])), []
    verdicts = await replay(service, jobs, clients=8, requests=requests, rss=rss)
    # The first tenth fills the pools and caches.
    tenths = [median(tenth) for tenth in np.array_split(rss, 10)]
    return [
        Finding("Concurrent replies equal serial ones", set(verdicts) == {"same"}, tally(verdicts)),
        Finding(
            f"Memory is flat over {requests:,} mixed requests",
            max(tenths[1:]) <= tenths[1] * (1 + MOST_GROWTH),
            "MB resident, by tenths: " + " ".join(f"{size / MB:.0f}" for size in tenths),
        ),
    ]


async def check_gigapixel(service: Service) -> Finding:
    async with service.client() as client:
        before, started = service.process.memory_info().rss, time.monotonic()
        refused = await client.post("/v1/filled", content=claiming(40_000, 25_000))
        in_time = time.monotonic() - started < 1
        growth = service.process.memory_info().rss - before
        after = await client.post("/v1/filled", content=encode(phantom().image, "JPEG"))
    return Finding(
        "A file that claims a gigapixel is refused under a 1 GB cap",
        refused.status_code == 413 and in_time and after.status_code == 200,
        f"{refused.status_code} {'within' if in_time else 'after'} a second, "
        f"{growth / MB:.1f} MB more resident, then {after.status_code} for a real image",
    )


async def check_all(*, clients: int, requests: int, seconds: float) -> list[Finding]:
    async with asyncio.timeout(seconds):
        with serving() as service:
            findings = await check_endurance(service, requests=requests)
            findings += await check_crowd(service, clients=clients)
        with serving(memory_cap=MEMORY_CAP, device="cpu") as service:
            return [*findings, await check_gigapixel(service)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=600, help="give up after this long")
    findings = asyncio.run(check_all(**vars(parser.parse_args())))
    print("| Check | Result | Evidence |\n|---|---|---|")
    for check, passed, evidence in findings:
        print(f"| {check} | {'pass' if passed else 'FAIL'} | {evidence} |")
    sys.exit(not all(finding.passed for finding in findings))


if __name__ == "__main__":
    main()
