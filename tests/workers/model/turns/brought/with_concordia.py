import numpy as np
import openai
from concordia.associative_memory.basic_associative_memory import AssociativeMemoryBank
from concordia.language_model.base_gpt_model import BaseGPTModel
from concordia.prefabs.entity import basic
from concordia.typing.entity import choice_action_spec

import hortus

from .shared import GPT, harvest, question


def policy(observation, turn: hortus.SyncTurn):
    """Its components ask the model from threads of their own."""
    model = BaseGPTModel(GPT, openai.OpenAI(http_client=turn.sync_http_client()))
    prefab = basic.Entity(params={"name": observation.actor_id, "randomize_choices": False})
    entity = prefab.build(model, AssociativeMemoryBank(lambda text: np.ones(3)))
    entity.observe(question(observation))
    return harvest(entity.act(choice_action_spec(call_to_action="How many tons?", options=("3", "4"))))
