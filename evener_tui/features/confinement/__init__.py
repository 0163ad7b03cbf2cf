"""What the model and the user are told of the sandbox."""

from evener_tui.features.confinement.feature import ConfinementFeature

feature_for = ConfinementFeature
