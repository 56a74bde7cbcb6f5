import pytest

from hortus.recipes import REGISTRY, EnvConfig, SimulationConfig, TrainerConfig
from hortus.recipes.conversions import ConversionRegistry


def test_an_environment_becomes_a_simulation_named_after_its_recipe():
    simulation = REGISTRY.convert(EnvConfig(num_agents=9), SimulationConfig, "maze")
    assert (simulation.name, simulation.env.num_agents) == ("maze", 9)
    assert REGISTRY.convert(simulation, SimulationConfig) is simulation
    assert EnvConfig in REGISTRY.find_conversions_to(SimulationConfig)


def test_a_missing_conversion_names_the_possible_ones():
    with pytest.raises(TypeError, match="converts to SimulationConfig"):
        REGISTRY.convert(EnvConfig(), TrainerConfig)


def test_lists_convert_and_a_pair_is_registered_once():
    registry = ConversionRegistry()
    registry.register(list[int], list[str], lambda numbers, unit: [f"{n}{unit}" for n in numbers])
    assert registry.convert([1, 2], list[str], "m") == ["1m", "2m"]
    with pytest.raises(ValueError, match="already registered"):
        registry.register(list[int], list[str], print)


def test_a_converter_must_give_what_it_promised():
    registry = ConversionRegistry()
    registry.register(int, str, lambda value, context: None, "digits")
    with pytest.raises(TypeError, match="'digits' returned NoneType"):
        registry.convert(1, str)


def test_a_recipe_registers_its_own(project):
    project.recipe("""
        class Crowd:
            size = 12

        def simulate(crowd, recipe):
            return SimulationConfig(name=recipe, env=EnvConfig(num_agents=crowd.size))

        REGISTRY.register(Crowd, SimulationConfig, simulate)

        def crowd() -> Crowd:
            return Crowd()
    """)
    config = project.dry("play mine")["config"]
    assert (config["name"], config["env"]["num_agents"]) == ("mine", 12)
