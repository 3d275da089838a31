"""How large a Parquet file's columns are once decoded, found without holding them decoded."""

from collections.abc import Collection, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_OFFSET_BYTES = 8
_BATCH_ROWS = 2**18
_BATCH_BYTES = 2**26


def decodes_past(limit: int, stream: IO[bytes], columns: Collection[str]) -> bool:
    size = 0
    return any((size := size + part) > limit for part in _sizes(stream, columns, limit))


def _sizes(stream: IO[bytes], columns: Collection[str], limit: int) -> Iterator[int]:
    """Yield what the metadata states, then what repeated text adds, which it does not state."""
    metadata = pq.read_metadata(stream)
    names = pq.ParquetFile(stream, metadata=metadata).reader.column_paths
    leaves = [leaf for leaf, path in enumerate(names) if path[0] in columns]
    repeating = []
    for group in range(metadata.num_row_groups):
        for leaf in leaves:
            chunk = metadata.row_group(group).column(leaf)
            # A run of equal values or of nulls takes a few bytes, however long it is.
            yield chunk.num_values * max(_OFFSET_BYTES, metadata.schema.column(leaf).length)
            if chunk.physical_type != "BYTE_ARRAY":
                continue
            if any("DICTIONARY" in name or name == "DELTA_BYTE_ARRAY" for name in chunk.encodings):
                repeating.append((group, leaf, chunk))
            else:
                yield chunk.total_uncompressed_size
    if (stored := sum(chunk.total_uncompressed_size for *_, chunk in repeating)) > limit:
        yield stored
    plain = pq.ParquetFile(stream, metadata=metadata)
    coded = pq.ParquetFile(stream, metadata=metadata, read_dictionary=leaves)
    for group, leaf, chunk in repeating:
        file, rows = coded, _BATCH_ROWS
        if any(name.startswith("DELTA") for name in chunk.encodings):
            # Shared prefixes have to be decoded, but no value is longer than its whole chunk.
            file, rows = plain, max(1, _BATCH_BYTES // max(1, chunk.total_uncompressed_size))
        for batch in file.reader.iter_batches(rows, [group], [leaf], use_threads=False):
            yield _text_bytes(batch.column(0))


def _text_bytes(array: Any) -> int:
    if isinstance(array, pa.ExtensionArray):
        return _text_bytes(array.storage)
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
