"""The saved form of a measure: a zip of one JSON document and .npy arrays. Loading runs no code."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
import sys
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_frame, as_series, is_pandas
from textimate.core.version import __version__

FORMAT_VERSION = 1
_DOCUMENT = "measure.json"
_DTYPES: dict[str, Any] = {
    str(dtype): dtype for dtype in (pl.String, pl.Boolean, pl.Int32, pl.Int64, pl.Float32, pl.Float64)
}


def save(value: object, path: PathLike) -> None:
    packer = _Packer()
    document = {"format": FORMAT_VERSION, "textimate": __version__, "content": packer.pack(value)}
    with (
        atomic(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        file.writestr(_DOCUMENT, json.dumps(document, allow_nan=False))
        for number, array in enumerate(packer.arrays):
            with file.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: PathLike, class_named: Callable[[str], type]) -> Any:
    """Restore what `save` wrote. `class_named` is the only way from the file to a class."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as file:
            document = json.loads(file.read(_DOCUMENT))
            if document["format"] > FORMAT_VERSION:
                raise TextimateError(
                    f"{path} was saved by textimate {document['textimate']}, in a format that "
                    f"{__version__} cannot read. Upgrade textimate."
                )
            return _Unpacker(file, class_named).unpack(document["content"])
    except TextimateError:
        raise
    except OSError as error:
        raise TextimateError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        raise TextimateError(f"{path} is not a measure saved by textimate, or it is damaged.") from error


def fingerprint(value: object) -> str:
    """A hash of exactly what `save` would write."""
    packer = _Packer()
    digest = hashlib.sha256(json.dumps(packer.pack(value)).encode())
    for array in packer.arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


class _Packer:
    """Turns values into JSON, in which an object with a "kind" stands for what JSON lacks."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def pack(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"kind": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [item if type(item) is str else self.pack(item) for item in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, tuple | range):
            return {"kind": "tuple", "items": self.pack(list(value))}
        if isinstance(value, set | frozenset):
            return {"kind": "set", "items": self.pack(sorted(value))}
        if isinstance(value, Mapping):
            return {"kind": "dict", "keys": self.pack(list(value)), "values": self.pack(list(value.values()))}
        if type(value).__module__.startswith("textimate."):
            return self._pack_ours(value)
        return self._pack_table(value)

    def _pack_ours(self, value: Any) -> dict[str, Any]:
        if dataclasses.is_dataclass(value):
            settings, state = (
                {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init},
                {},
            )
        else:
            settings, state = value._saved_settings(), value._saved_state()
        name, state = type(value).__name__, dict(sorted(state.items()))
        return {"kind": "object", "class": name, "settings": self.pack(settings), "state": self.pack(state)}

    def _pack_table(self, value: Any) -> dict[str, Any]:
        if is_pandas(value):
            value = as_frame(value) if value.ndim == 2 else as_series(value)
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return {"kind": "objects", "items": self.pack(value.tolist())}
            self.arrays.append(value)
            return {"kind": "array", "number": len(self.arrays) - 1}
        if isinstance(value, pl.DataFrame):
            return {"kind": "frame", "columns": self.pack(value.get_columns())}
        if isinstance(value, pl.Series):
            items = self.pack(value.to_list())
            return {"kind": "series", "name": value.name, "dtype": str(value.dtype), "items": items}
        if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
            rows = value.tocsr()
            parts = self.pack([rows.data, rows.indices, rows.indptr])
            return {"kind": "sparse", "shape": list(rows.shape), "parts": parts}
        raise TextimateError(
            f"Cannot save a {type(value).__name__}: a saved measure holds data, never code. "
            "Use one of textimate's own options in its place."
        )


class _Unpacker:
    def __init__(self, file: zipfile.ZipFile, class_named: Callable[[str], type]) -> None:
        self.file = file
        self.class_named = class_named

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item if type(item) is str else self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node["kind"]:
            case "float":
                return float(node["value"])
            case "tuple":
                return tuple(self.unpack(node["items"]))
            case "set":
                return frozenset(self.unpack(node["items"]))
            case "dict":
                return dict(zip(self.unpack(node["keys"]), self.unpack(node["values"]), strict=True))
            case "objects":
                return np.array(self.unpack(node["items"]), dtype=object)
            case "array":
                with self.file.open(f"{node['number']}.npy") as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            case "frame":
                return pl.DataFrame(self.unpack(node["columns"]))
            case "series":
                return pl.Series(node["name"], self.unpack(node["items"]), dtype=_DTYPES.get(node["dtype"]))
            case "sparse":
                from scipy.sparse import csr_matrix

                matrix = csr_matrix(tuple(self.unpack(node["parts"])), shape=tuple(node["shape"]))
                matrix.check_format(full_check=True)
                return matrix
            case "object":
                value = self.class_named(node["class"])(**self.unpack(node["settings"]))
                if not dataclasses.is_dataclass(value):
                    value._restore(self.unpack(node["state"]))
                return value
        raise KeyError(node["kind"])
