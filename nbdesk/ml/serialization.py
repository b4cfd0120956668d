"""Serialization of named arrays and scalars in NumPy's .npz format, without pickle."""

import io
from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import signature
from typing import Any

import numpy as np


def pack_arrays(values: Mapping[str, Any]) -> bytes:
    """Serialize `values`, arrays or scalars by name, omitting any that is None."""
    buffer = io.BytesIO()
    np.savez(buffer, **{name: value for name, value in values.items() if value is not None})
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, Any]:
    """Deserialize the output of `pack_arrays`. Zero-dimensional arrays become Python scalars."""
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return {name: array if array.ndim else array.item() for name, array in archive.items()}


def get_field_values(instance: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `instance` by name. Unlike `dataclasses.asdict`, copy no array."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def build_dataclass[T](dataclass_type: Callable[..., T], values: Mapping[str, Any]) -> T:
    """Construct `dataclass_type` from the `values` that name its fields, ignoring the others."""
    return dataclass_type(
        **{name: values[name] for name in signature(dataclass_type).parameters if name in values}
    )
