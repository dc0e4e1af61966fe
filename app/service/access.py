"""API keys."""

import hashlib
import hmac
from collections.abc import Iterable

from fastapi import HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from pydantic import SecretStr


class KeyCheck(HTTPBearer):
    """A dependency that refuses a request without a known key. With no keys, it lets all in."""

    def __init__(self, keys: Iterable[SecretStr]) -> None:
        super().__init__(
            scheme_name="apiKey",
            description="One of DEGLARE_API_KEYS. A service without keys asks for none.",
            auto_error=False,
        )
        self._digests = [_digest(key.get_secret_value()) for key in keys]

    async def __call__(self, request: HTTPConnection) -> None:
        if not self._digests:
            return
        bearer = await super().__call__(request)
        given = _digest(bearer.credentials if bearer else "")
        # Digests have one length, and all are compared, so the time says nothing of any key.
        if not sum(hmac.compare_digest(given, digest) for digest in self._digests):
            cause = "The API key is wrong." if bearer else "This service needs an API key."
            raise HTTPException(
                401,
                f"{cause} Send the header `Authorization: Bearer <key>`.",
                {"WWW-Authenticate": "Bearer"},
            )


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
