"""What any program needs of the machine: reading and writing files safely, child processes, git and secrets."""
