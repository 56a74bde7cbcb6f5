# The SDKs and frameworks that docs/guides/agents.md and tests/workers/model/turns/ bring to a turn.
scripts/setup-and-run python -m pip install --quiet --editable '.[litellm,mcp,test-agents]'
