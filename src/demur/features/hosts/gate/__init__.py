"""The stop gate, which reviews a coding agent's work when the agent is about to stop."""
