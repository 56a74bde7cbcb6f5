import anthropic

import hortus

from .shared import CLAUDE, harvest, question, tool_of


def policy(observation, turn: hortus.SyncTurn):
    client = anthropic.Anthropic(http_client=turn.sync_http_client())
    said = client.beta.messages.tool_runner(
        model=CLAUDE,
        max_tokens=100,
        tools=[anthropic.beta_tool(tool_of(observation, turn))],
        messages=[{"role": "user", "content": question(observation)}],
    ).until_done()
    return harvest(said.content[0].text)
