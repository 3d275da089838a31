"""Arrow tables and Parquet files, read as text. A file must fit the size limit once decoded."""

from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from peerjury.datasets.tables.cells import (
    ATTACHMENT_COLUMNS,
    CHUNK_ROWS,
    TEXT,
    Chunk,
    as_text,
    column_names,
)
from peerjury.datasets.tables.files import (
    MAX_FILE_BYTES,
    Source,
    binary,
    too_large,
)
from peerjury.events.attachments.staging import stage_bytes
from peerjury.events.errors import BadInput

_OFFSET_BYTES = 8
_BATCH_ROWS = 2**18
_BATCH_BYTES = 2**26
_ROWS_WITH_ATTACHMENTS = 32


def parquet_chunks(source: Source, expect: Collection[str]) -> Iterator[Chunk]:
    try:
        if source.memory:
            table = source.memory.arrow
            wanted = _wanted(source, table.schema, expect)
            batches = table.select(list(wanted)).to_batches(CHUNK_ROWS)
            yield from _chunks(
                column_names(source.path, table.schema.names, expect), wanted, batches
            )
            return
        with binary(source.path) as stream:
            file = pq.ParquetFile(stream)
            names = column_names(source.path, file.schema_arrow.names, expect)
            wanted = _wanted(source, file.schema_arrow, expect)
            empty = (len(names) - len(wanted)) * file.metadata.num_rows * _OFFSET_BYTES
            if _decodes_past(MAX_FILE_BYTES - empty, stream, wanted):
                raise too_large(source.path)
            attached = any(name in ATTACHMENT_COLUMNS for name in wanted.values())
            rows = _ROWS_WITH_ATTACHMENTS if attached else CHUNK_ROWS
            yield from _chunks(names, wanted, file.iter_batches(rows, columns=list(wanted)))
    except BadInput:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError) as error:
        kind = "Arrow table" if source.memory else "Parquet file"
        raise BadInput(
            f"{source.path} is not a readable {kind} ({error}). Write it again."
        ) from None


def _wanted(source: Source, schema: pa.Schema, expect: Collection[str]) -> dict[str, str]:
    """Name the columns to decode. Those that nothing asks for may hold whole chats or images."""
    names = column_names(source.path, schema.names, expect)
    return {
        field.name: name
        for field, name in zip(schema, names, strict=True)
        if name and (not expect or name in expect or not _is_bulky(field.type))
    }


def _chunks(names: list[str], wanted: dict[str, str], batches: Iterable[Any]) -> Iterator[Chunk]:
    # Columns that are not decoded stay empty, as in JSON, so that a warning can name them.
    yield Chunk(pa.table({name: pa.array([], TEXT) for name in names if name}), [])
    done = 0
    for batch in batches:
        batch.validate(full=True)
        cells = {
            name: (_attachment_column if name in ATTACHMENT_COLUMNS else _text_column)(batch[typed])
            for typed, name in wanted.items()
        }
        yield Chunk(pa.table(cells), range(done + 1, done + len(batch) + 1))
        done += len(batch)


def _is_bulky(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()))


def _attachment_column(column: pa.Array) -> pa.Array:
    return pa.array((as_text(_staged(cell)) for cell in column.to_pylist()), TEXT, size=len(column))


def _staged(value: object) -> object:
    """Put a reference in place of bytes, which then wait on disk and not in the table."""
    if isinstance(value, dict):
        return {key: _staged(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_staged, value)]
    return stage_bytes(value) if isinstance(value, bytes) else value


def _text_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_float32(column.type):
        # Through its shortest spelling, or 8.1 would become 8.100000381.
        column = column.cast(TEXT).cast(pa.float64())
    if pa.types.is_float64(column.type):
        coded = column.dictionary_encode()  # Scores take few values, and each is spelled once.
        return pa.array(map(as_text, coded.dictionary.to_pylist()), TEXT).take(coded.indices)
    if pa.types.is_floating(column.type) or pa.types.is_nested(column.type):
        return pa.array(map(as_text, column.to_pylist()), TEXT, size=len(column))
    text = column.cast(TEXT)
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, TEXT), text)


def _decodes_past(limit: int, stream: IO[bytes], columns: Collection[str]) -> bool:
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
