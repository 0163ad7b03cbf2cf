"""Recording what calls change, showing it, and taking it back."""

from evener_tui.features.rewind.feature import RewindFeature

feature_for = RewindFeature
