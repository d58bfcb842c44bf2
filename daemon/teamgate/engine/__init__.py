"""The state of a run and what follows from it. Pure: no I/O, no clock, no git."""
