"""The recipe behind FastAPI, with OpenCV's codecs, off the event loop."""

import cv2
import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from benchmarks.recipe import recipe

app = FastAPI()


def fill(body: bytes) -> bytes:
    image = cv2.imdecode(np.frombuffer(body, np.uint8), cv2.IMREAD_COLOR)
    return cv2.imencode(".png", recipe(image, cv2.COLOR_BGR2GRAY))[1].tobytes()


@app.post("/v1/filled")
async def filled(request: Request) -> Response:
    return Response(await run_in_threadpool(fill, await request.body()), media_type="image/png")


@app.get("/readyz")
def ready() -> None:
    """Answers once the server listens."""
