"""The built-in policies, and the URIs that name policies. Every model worker imports this: keep it light."""

from hortus.policies.fake import FakeModel
from hortus.policies.random import RandomModel
from hortus.policies.uris import resolve

__all__ = ["FakeModel", "RandomModel", "resolve"]
