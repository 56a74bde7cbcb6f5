"""Each method, on a `Trial`. One returns the point that it recommends, or None to take the best that it measured."""

from contextlib import suppress

import numpy as np

from benchmarks.budget.trial import Stop, Trial


def surrogate(trial: Trial) -> tuple[float, ...] | None:
    from hortus.optimize.outputs import Output
    from hortus.optimize.solve.formulation import Constraint, Formulation, Objective, Result
    from hortus.optimize.solve.strategies import Landscape, search
    from hortus.optimize.solve.variables import Variable

    def evaluate(calls):
        return [Result(dict(zip("fg", trial(call.x), strict=True))) for call in calls]

    problem = Formulation(
        objective=Output("problem", "f[0]"),
        further=tuple(Objective(Output("problem", f"f[{place}]")) for place in range(1, trial.objectives)),
        constraints=(Constraint(Output("problem", "g"), "<=", 0),) if trial.constraints else (),
        variables=tuple(Variable(f"x{place}", place in trial.integers) for place in range(len(trial.start))),
        bounds=tuple(trial.bounds),
        start=trial.start,
        method="surrogate",
        noise=trial.noise or None,
        seed=trial.seed,
    )
    return search(Landscape(problem, evaluate, budget=trial.budget)).x


def slsqp(trial: Trial) -> None:
    _with_scipy(trial, "SLSQP")


def cobyqa(trial: Trial) -> None:
    _with_scipy(trial, "COBYQA")


def _with_scipy(trial: Trial, method: str) -> None:
    """In the unit box, with the objective scaled by its first value, and again from random starts."""
    from scipy.optimize import NonlinearConstraint, minimize

    low, high = np.array(trial.bounds, float).T
    start, rng = (trial.start - low) / (high - low), np.random.default_rng(trial.seed)

    def at(u):
        return trial(tuple(low + np.clip(u, 0, 1) * (high - low)))

    with suppress(Stop):
        while True:
            scale = abs(at(start)[0][0])
            constraints = NonlinearConstraint(lambda u: at(u)[1], -np.inf, 0)
            bounds = [(0, 1)] * len(start)
            minimize(
                lambda u, s=scale: at(u)[0][0] / s,
                start,
                method=method,
                bounds=bounds,
                constraints=constraints,
            )
            start = rng.random(len(start))


def tpe(trial: Trial) -> None:
    import optuna

    def objective(asked):
        suggest = [
            asked.suggest_int if n in trial.integers else asked.suggest_float for n in range(len(trial.start))
        ]
        costs, excesses = trial(tuple(suggest[n](f"x{n}", *bound) for n, bound in enumerate(trial.bounds)))
        asked.set_user_attr("excesses", excesses or [0])
        return costs

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=trial.seed, multivariate=True, constraints_func=lambda done: done.user_attrs["excesses"]
    )
    study = optuna.create_study(directions=["minimize"] * trial.objectives, sampler=sampler)
    study.enqueue_trial({f"x{n}": round(x) if n in trial.integers else x for n, x in enumerate(trial.start)})
    study.optimize(objective, n_trials=trial.budget)


METHODS = {"surrogate": surrogate, "SLSQP": slsqp, "COBYQA": cobyqa, "TPE": tpe}
