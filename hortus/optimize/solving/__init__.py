"""Constrained optimisation as a run.

problem       what a person writes, in a file, as flags or as keywords
formulating   from that to a `Formulation`, in which every name is resolved and every length agrees
strategies/   SciPy over a plain callable: they know nothing of runs, jobs or stores
driver        the run, which answers that callable from its records or from the executor
planning      the spec of such a run
api           `hortus.solve`
"""
