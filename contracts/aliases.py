"""The import paths of our own classes, as specs store them.

A stored path never changes, so that old runs open and old workers can serve new runs. When the module behind
one moves, it gets a line here.
"""

_CURRENT = {
    "hortus.optimize.solving.driver": "hortus.optimize.solve.driver",
    "hortus.policies.chance": "hortus.policies.random",
    "hortus.policies.language": "hortus.policies.language.model",
    "hortus.policies.trained": "hortus.policies.trained.model",
    "hortus.simulating.driver": "hortus.studies.driver",
    "workers.executor.evaluating": "workers.executor.evaluate",
}
_STORED = {current: stored for stored, current in _CURRENT.items()}

# These classes reach nothing outside their run, so an archive may name them without a person's consent.
HARMLESS = (
    "hortus.policies.fake:FakeModel",
    "hortus.policies.random:RandomModel",
    "hortus.worlds.arena:Arena",
    "hortus.worlds.garden:Garden",
)


def current_module(stored: str) -> str:
    return _CURRENT.get(stored, stored)


def stored_module(current: str) -> str:
    return _STORED.get(current, current)
