"""Constrained optimisation as a run that survives a crash. A problem passes through these modules in order.

api.py        `hortus.solve`
problem.py    reads the problem from a file, flags or keywords
formulate.py  resolves its names and checks its lengths, which makes a `Formulation`
prepare.py    builds the spec of the run
designs.py    gives the points of a sample, and earlier_*.py the evaluations that are reused
driver.py     runs the search, and answers it from the run's records or from the executor
strategies/   searches with SciPy over a plain callable, and knows nothing of runs or stores
points.py     reads the points back, for the report in solution.py and for tables.py
"""
