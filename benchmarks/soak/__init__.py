"""Ends the real program at random moments, starts it again, and checks that nothing was lost or repeated.

python -m benchmarks.soak [serve|task|tui] [--kills 200] [--seed 1] > LOG
python -m benchmarks.soak --add LOG...

Each session prints what it counted as a line of JSON. One that fails is kept, and the run goes on.
"""
