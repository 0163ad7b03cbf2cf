"""Whether a call may run, must ask, or is refused. Pure: no I/O and no clock."""
