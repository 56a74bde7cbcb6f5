"""The agent role: it shows each agent the world, and passes the agent's Decision to the executor."""
