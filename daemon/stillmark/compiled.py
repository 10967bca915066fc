"""The one place that calls numba, and keeps its cache valid."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
_ROOT = str(Path(__file__).parent)
_IMPORT = re.compile(rb"^ *from stillmark\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = others

    def load_overload(self, signature: object, context: object) -> object:
        """Numba would first load its whole compiler and SciPy: 50 MB, where machine code needs only the runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """Numba would optimise each piece and make machine code of it, and then do both again in every caller."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # With no machine code, there is nothing to patch.

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PieceCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> object:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Piece(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        options |= {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        super().__init__(function, {}, {"error_model": "numpy", **options}, pipeline_class=_PieceCompiler)

    def get_call_template(self, arguments: Sequence[object], keywords: object) -> object:
        """Numba would compile it again for each constant that it is called with."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)


def kernel(function: Function, *, allocates: bool = True) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk."""
    # Numba notices edits to the kernel's own file only, so the folder is named after all that it imports.
    folder = _cache_root() / _source_digest(function.__code__.co_filename)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        writable = os.access(folder, os.W_OK)
    except OSError:
        writable = False
    dispatcher = numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy", _nrt=allocates)
    if writable and not numba.config.DISABLE_JIT:
        dispatcher._cache = _Cache(function, folder)
    return cast(Function, dispatcher)


def in_place(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to arrays. Nor do its pieces."""
    return kernel(function, allocates=False)


def is_yet_to_be_cached(compiled: Callable[..., Any]) -> bool:
    """True of a kernel that has a cache, with nothing in it."""
    kept = getattr(compiled, "_cache", None)
    return isinstance(kept, _Cache) and not any(Path(kept.cache_path).glob("*.nbi"))


def piece(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    return function if numba.config.DISABLE_JIT else cast(Function, _Piece(function, **options))


def allocating(function: Function) -> Function:
    """A piece of an `in_place` kernel that may allocate after all, as may those that it calls."""
    return piece(function, _nrt=True)


def inlined(function: Function) -> Function:
    """A piece that allocates nothing. It is pasted into its callers, and counts no references to its arrays."""
    return piece(function, forceinline=True, _nrt=False)


def formula(function: Function) -> Function:
    """Leave a function as it is for Python, and let kernels call it too."""
    return cast(Function, register_jitable(error_model="numpy")(function))


@cache
def _source_digest(module: str) -> str:
    """Changes whenever the module, or any part of the package that it imports, is edited."""
    sources, waiting = {}, [module]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path], imported = _read_source(path)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]


@cache
def _read_source(path: str) -> tuple[bytes, list[str]]:
    """Its digest, and the package's files that it imports."""
    source, candidates = Path(path).read_bytes(), []
    for package, names in _IMPORT.findall(source):
        home = "/".join([_ROOT, *filter(None, package.decode().split("."))])
        candidates += [f"{home}.py", f"{home}/__init__.py"]
        candidates += [f"{home}/{name}.py" for name in re.findall(r"\w+", names.decode())]
    return hashlib.sha256(source).digest(), list(filter(os.path.isfile, candidates))


def _cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("stillmark"))
