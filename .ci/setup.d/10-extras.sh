scripts/setup-and-run python -m pip install --quiet --editable '.[litellm,mcp]'
