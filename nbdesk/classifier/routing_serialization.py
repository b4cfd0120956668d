"""Serialization of the routing model. It is separate so that `nbdesk filter` need not import it."""

from collections.abc import Mapping

import numpy as np

from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.models.routing_model import RoutingModel
from nbdesk.ml.serialization import build_dataclass, get_field_values, pack_arrays, unpack_arrays

# Increment this whenever the fields of `RoutingModel` change, so that saved models are retrained.
VERSION = 2


def get_blob_kind(scheme: FeatureScheme) -> str:
    """Return the kind of the derived blob that stores the routing model for `scheme`."""
    return f"filing {VERSION} {scheme.name}"


def serialize_model(model: RoutingModel, folder_ids: Mapping[int, int]) -> bytes:
    """Serialize `model` with `folder_ids`, which maps each category to the folder that it was trained on."""
    folders = np.array([folder_ids[category] for category in model.categories.tolist()])
    return pack_arrays(get_field_values(model) | {"folders": folders})


def deserialize_model(data: bytes) -> tuple[RoutingModel, dict[int, int]]:
    """Return the model in `data` and its mapping of category to folder id."""
    parts = unpack_arrays(data)
    model = build_dataclass(RoutingModel, parts)
    return model, dict(zip(model.categories.tolist(), parts["folders"].tolist(), strict=True))
