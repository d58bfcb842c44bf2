"""Gates on other machines. Dask gives each gate a slot; a line through the scheduler carries the rest."""
