"""What the model is told of its jobs, and of the commands that the user runs with `!`."""

from evener_tui.features.jobs.feature import JobsFeature

feature_for = JobsFeature
