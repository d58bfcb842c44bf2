"""Gates on other machines. Dask gives each gate a slot; a connection through the scheduler carries the rest."""
