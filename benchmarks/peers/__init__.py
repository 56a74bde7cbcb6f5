"""The loop on each peer. These run in the peers' own environments, where Hortus is not installed."""
