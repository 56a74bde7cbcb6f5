"""The model role: it asks an agent's policy for a Decision."""
