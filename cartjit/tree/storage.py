"""A tree as bytes, which files and pickles both hold. docs/storage.md describes the format."""

from __future__ import annotations

import errno
import json
import math
import os
import secrets
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np

from cartjit.data.schema import Schema
from cartjit.tree.nodes import DTYPES, Nodes, array_shapes

FORMAT = 1

_MAGIC = b"\x89cartjit"  # the first byte is not text, and does not survive being treated as text
_OPENING = struct.Struct("<8sQ")  # magic and format, which every format will begin with
_SIZES = struct.Struct("<QQQ")  # nodes, levels, and bytes of the schema
_CHECKSUM = struct.Struct("<I")
_HEADER_SIZE = _OPENING.size + _SIZES.size
_WRITABLE = 0o222
# The arrays are those of `Nodes`, in their order. Any change to those needs a new format.
_DTYPES = tuple(dtype.newbyteorder("<") for dtype in DTYPES)


def to_bytes(nodes: Nodes, schema: Schema) -> bytes:
    """Return the header, the arrays, the schema and their checksum."""
    text = json.dumps(schema.to_state(), separators=(",", ":")).encode()
    sizes = _SIZES.pack(len(nodes.feature), len(nodes.levels), len(text))
    arrays = (np.asarray(array, dtype).data for array, dtype in zip(nodes, _DTYPES, strict=True))
    parts: list[bytes | memoryview] = [_OPENING.pack(_MAGIC, FORMAT), sizes, *arrays, text]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def from_bytes(data: bytes) -> tuple[Nodes, Schema]:
    """Return the schema, and views of the arrays, which have yet to be checked as a tree."""
    _check_header(data)
    node_count, level_count, text_size = _SIZES.unpack_from(data, _OPENING.size)
    layout = list(zip(array_shapes(node_count, level_count), _DTYPES, strict=True))
    end = _HEADER_SIZE + sum(math.prod(shape) * dtype.itemsize for shape, dtype in layout)
    _check_whole(data, end + text_size)
    arrays, start = [], _HEADER_SIZE
    for shape, dtype in layout:
        arrays.append(np.ndarray(shape, dtype, data, start).astype(dtype.name, copy=False))
        start += arrays[-1].nbytes
    try:
        state = json.loads(data[end : end + text_size])
    except (ValueError, RecursionError):
        raise ValueError("The stored schema is damaged: it is not JSON.") from None
    return Nodes(*arrays), Schema.from_state(state)


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return a stored tree's bytes. Of any other file, however large, only the start is read."""
    with Path(path).open("rb") as file:
        header = file.read(_HEADER_SIZE)
        _check_header(header)
        return header + file.read()


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the target and rename, so that it is always the old file or the new one."""
    target = Path(path).resolve()  # a symbolic link stays one
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file. Give the name of a file to write.")
    if target.exists() and not (target.stat().st_mode & _WRITABLE and os.access(target, os.W_OK)):
        # Renaming asks only whether the folder is writable.
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    draft = target.with_name(f".cartjit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _check_header(data: bytes) -> None:
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise ValueError("This is not a tree that Tree.save wrote: it begins with other bytes.")
    if len(data) < _HEADER_SIZE:
        raise ValueError(f"The stored tree is truncated: it has only {len(data)} bytes.")
    version = _OPENING.unpack_from(data)[1]
    if version != FORMAT:
        raise ValueError(
            f"The stored tree has format {version}, but this cartjit reads format {FORMAT}. "
            + ("Upgrade cartjit." if version > FORMAT else "It is damaged.")
        )


def _check_whole(data: bytes, checked_size: int) -> None:
    size = checked_size + _CHECKSUM.size
    if len(data) != size:
        raise ValueError(
            f"The stored tree is {'truncated' if len(data) < size else 'damaged'}: it has "
            f"{len(data)} bytes, but its header describes {size}."
        )
    if zlib.crc32(memoryview(data)[:checked_size]) != _CHECKSUM.unpack_from(data, checked_size)[0]:
        raise ValueError("The stored tree is damaged: its checksum does not match.")
