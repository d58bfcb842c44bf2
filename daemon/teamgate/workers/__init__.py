"""Gates on other machines. Dask gives each a slot; a connection through the scheduler carries the rest."""
