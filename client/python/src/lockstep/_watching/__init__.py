"""The parts of a `Run`: its link to the coordinator, its callbacks and its progress bar."""
