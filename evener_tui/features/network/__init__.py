"""Asking the user about the hosts that confined commands contact."""

from evener_tui.features.network.feature import NetworkFeature

feature_for = NetworkFeature
