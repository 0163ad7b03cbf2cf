"""The one kind of error that is shown to people as it is."""


class Problem(Exception):
    """Something the user can act on. The message names the cause and what to do next."""


class SaveFailed(Problem):
    """Nothing was written to the journal, so the same thing can be tried again."""
