"""A terminal coding agent that delivers the skills you select whole, or says why not.

The public Python surface is `__version__`, `evener_tui.api` and `evener_tui.cli.main.main`. The rest may change.
"""

__version__ = "0.3.0"
