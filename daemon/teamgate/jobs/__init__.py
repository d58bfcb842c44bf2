"""One file for each job that the engine asks for."""
