"""One adapter per agent CLI, behind one interface."""
