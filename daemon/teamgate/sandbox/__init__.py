"""The only code that starts agents and gates."""
