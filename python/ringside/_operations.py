"""A job's operations, through the Arrow C interface."""

from __future__ import annotations

import ctypes
import errno
import functools
import weakref

from ._installation import Error, arrow_library, program


@functools.cache
def _library() -> ctypes.PyDLL:
    library = ctypes.PyDLL(str(arrow_library()))
    library.rs_operations_open.restype = ctypes.c_int64
    library.rs_operations_stream_capsule.restype = ctypes.py_object
    library.rs_operations_schema_capsule.restype = ctypes.py_object
    return library


class Operations:
    """A table with a row for each operation, which pandas, Polars, DuckDB and pyarrow accept."""

    def __init__(self, packed: bytes) -> None:
        self._table = ctypes.c_void_p()
        size = ctypes.c_size_t(len(packed))
        self._count: int = _library().rs_operations_open(packed, size, ctypes.byref(self._table))
        if self._count == -errno.ENOMEM:
            raise MemoryError
        if self._count < 0:
            raise Error(f"{program()} is of another release; reinstall ringside-profiler")
        # Not at exit, when another handler may still read it.
        weakref.finalize(self, _library().rs_operations_release, self._table).atexit = False

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<ringside.Operations: {self._count:,} rows>"

    def __copy__(self) -> Operations:
        """It never changes, and a copy would not keep the rows alive."""
        return self

    def __arrow_c_schema__(self) -> object:
        return _library().rs_operations_schema_capsule()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream from the first row. It and its batches may outlive this object."""
        return _library().rs_operations_stream_capsule(self._table)
