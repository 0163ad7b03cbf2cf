"""Arguments and subcommands. Each imports what it needs late, so start-up pays for one."""
