"""Parquet files that appear whole, and operations as one partition of a data set."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from ._installation import Error
from ._operations import Operations


def import_pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow; run 'pip install pyarrow'") from error
    return pyarrow


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    # Readers of a data set pass over names that begin with a dot.
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise Error(f"cannot write {target}: {cause}; choose another place") from error


def write_partition(operations: Operations, folder: Path, job: str) -> Path:
    if not job:
        raise ValueError("a job's name cannot be empty")
    batches = import_pyarrow().RecordBatchReader.from_stream(operations)
    from pyarrow.parquet import ParquetWriter

    target = folder / f"job={quote(os.fsencode(job), safe='')}" / "operations.parquet"
    with (
        replacing(target) as file,
        ParquetWriter(file, batches.schema, compression="zstd") as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)
    return target
