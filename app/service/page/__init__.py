"""What a browser sees: the page at `/`, the API reference at `/docs`, and a sample image.

None of it needs a key, since it holds no data. The page asks for one when `/v1` does.
"""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Response

from deglare.app.files import Picture
from deglare.app.files.writers.png import write_png
from deglare.pipelines.phantom import phantom

_STATIC = Path(__file__).parent / "static"
# Not `mimetypes`: Windows often calls a script plain text, which browsers then refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Nothing comes from another host, nothing goes to one, and no string can become markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


def add_pages(app: FastAPI) -> None:
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    router = APIRouter(include_in_schema=False)

    @router.api_route("/static/{name}", methods=["GET", "HEAD"])
    def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(
            files[name].read_bytes(),
            media_type=_MEDIA_TYPES[files[name].suffix],
            headers={"Content-Security-Policy": _POLICY},
        )

    @router.api_route("/", methods=["GET", "HEAD"])
    def page() -> Response:
        return static("page.html")

    @router.api_route("/docs", methods=["GET", "HEAD"])
    def reference() -> Response:
        return static("reference.html")

    @router.api_route("/sample.png", methods=["GET", "HEAD"])
    def sample() -> Response:
        return Response(_sample_png(), media_type="image/png")

    app.include_router(router)


@cache
def _sample_png() -> bytes:
    return write_png(Picture(samples=phantom(720, 960, glare=1.5).image))
