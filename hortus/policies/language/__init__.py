"""The language-model policy behind `ollama://` and `litellm://`."""
