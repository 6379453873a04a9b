"""A small simulated machine, for the demo and the evaluation. `boot.py` makes one from a scenario.

It runs no program of the operator's computer, and touches none of its files.
"""
