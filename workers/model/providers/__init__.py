"""The language-model policy behind `openai://`, `ollama://` and `litellm://`. Start at `model.py`."""
