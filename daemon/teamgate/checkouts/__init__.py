"""The folders in which agents and gates work."""
