"""Constrained optimisation as a run.

problem.py    what a person writes, in a file, as flags or as keywords
formulate.py  from that to a `Formulation`, in which every name is resolved and every length agrees
prepare.py    from that to the spec of a run
strategies/   SciPy over a plain callable, with no knowledge of runs, jobs or stores
driver.py     the run, which answers that callable from its records or from the executor
api.py        `hortus.solve`
"""
