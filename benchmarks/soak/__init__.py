"""Ends the real program at random moments, starts it again, and checks that nothing was lost or repeated.

python -m benchmarks.soak [serve|tui] [--kills 200] [--seed 1]
"""
