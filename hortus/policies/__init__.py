"""The built-in policies and the URIs that name them. Every model worker imports this, so keep its imports fast."""

from hortus.policies.fake import FakeModel
from hortus.policies.random import RandomModel
from hortus.policies.uris import resolve

__all__ = ["FakeModel", "RandomModel", "resolve"]
