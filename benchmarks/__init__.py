"""Hortus beside other durable runtimes, on one decision loop. Start with `python benchmarks/run.py -h`."""
