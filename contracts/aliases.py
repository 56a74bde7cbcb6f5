"""The import paths of our own classes, as specs store them.

A stored path never changes, so that old runs open and old workers can serve new runs. When the module or the
class behind one is renamed, it gets a line here.
"""

_CURRENT = {
    "hortus.optimize.solving.driver": "hortus.optimize.solve.driver",
    "hortus.policies.chance": "hortus.policies.random",
    "hortus.policies.language": "workers.model.providers.model",
    "hortus.policies.trained": "hortus.policies.trained.model",
    "hortus.simulating.driver": "hortus.studies.driver",
    "workers.executor.evaluating": "workers.executor.evaluate",
}
_STORED = {current: stored for stored, current in _CURRENT.items()}
_CURRENT_NAMES = {("hortus.policies.language", "LiteLLMModel"): "ChatModel"}
_STORED_NAMES = {(module, current): stored for (module, stored), current in _CURRENT_NAMES.items()}

# These classes reach nothing outside their run, so an archive may name them without a person's consent.
HARMLESS = (
    "contracts.model:Person",
    "hortus.policies.fake:FakeModel",
    "hortus.policies.random:RandomModel",
    "hortus.worlds.arena:Arena",
    "hortus.worlds.garden:Garden",
)


def current_module(stored: str) -> str:
    return _CURRENT.get(stored, stored)


def stored_module(current: str) -> str:
    return _STORED.get(current, current)


def current_name(module: str, stored: str) -> str:
    """Here and in `stored_name`, `module` is the stored one."""
    return _CURRENT_NAMES.get((module, stored), stored)


def stored_name(module: str, current: str) -> str:
    return _STORED_NAMES.get((module, current), current)
