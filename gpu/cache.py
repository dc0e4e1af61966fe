"""Keeps generated modules on disk, where both compilers want their source."""

import hashlib
import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from uuid import uuid4

from deglare.gpu.errors import DeglareError

_importing = threading.Lock()


def cache_folder() -> Path:
    if chosen := os.environ.get("DEGLARE_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deglare"


def load_module(name: str, source: str) -> ModuleType:
    """Import `source` from a file named by its hash, so that no compiled copy can go stale."""
    name = f"deglare_{name}_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    with _importing:
        if name not in sys.modules:
            path = cache_folder() / f"{name}.py"
            if not path.exists():
                _write_once(path, source)
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec
            assert spec.loader
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
        return sys.modules[name]


def _write_once(path: Path, source: str) -> None:
    draft = path.with_suffix(f".{uuid4().hex}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_text(source, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise DeglareError(
            f"Compiled kernels cannot be stored in {path.parent} ({error.strerror}). "
            "Set DEGLARE_CACHE_DIR to a writable folder."
        ) from error
