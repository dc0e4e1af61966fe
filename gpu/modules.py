"""Makes a module of generated source, without a file."""

import hashlib
import linecache
import sys
import threading
from types import ModuleType

_importing = threading.Lock()


def module_name(name: str, source: str) -> str:
    """It holds the source's hash, so that no compiled copy can go stale."""
    return f"deglare_{name}_{hashlib.sha256(source.encode()).hexdigest()[:16]}"


def load_module(name: str, source: str) -> ModuleType:
    name = module_name(name, source)
    with _importing:
        if name not in sys.modules:
            module = ModuleType(name)
            module.__file__ = file = f"<{name}>"
            # cupyx.jit and tracebacks read the source from here.
            linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
            exec(compile(source, file, "exec"), vars(module))
            sys.modules[name] = module
        return sys.modules[name]
