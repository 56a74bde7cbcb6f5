"""Hortus's side, written against its public interface as a user would."""
