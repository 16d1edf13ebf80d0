"""Operations as one partition of a Parquet data set."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from ._installation import Error
from ._operations import Operations


def _write(operations: Operations, path: Path) -> None:
    from pyarrow import RecordBatchReader
    from pyarrow.parquet import ParquetWriter

    batches = RecordBatchReader.from_stream(operations)
    with path.open("xb") as file, ParquetWriter(file, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def write_partition(operations: Operations, folder: Path, job: str) -> Path:
    if not job:
        raise ValueError("a job's name cannot be empty")
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow; run 'pip install pyarrow'") from error

    target = folder / f"job={quote(os.fsencode(job), safe='')}" / "operations.parquet"
    # Readers of a data set pass over names that begin with a dot.
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(operations, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise Error(f"cannot write {target}: {cause}; choose another place") from error
    return target
