"""Whether the model did what a skill says, judged from its calls. Checks run nothing, and block no call."""

from evener_tui.features.checks.feature import ChecksFeature

feature_for = ChecksFeature
