"""One file for each forge, behind `base.Forge`."""
