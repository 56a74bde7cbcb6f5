"""How well methods solve design problems on a small budget. Run it as `python -m benchmarks.budget`."""
