"""What a resumed solve does when SciPy leads it elsewhere."""

from msgspec.structs import replace

from bus import runs
from bus.location import Location
from hortus import pinning
from hortus.optimize.solving.planning import solve_of
from hortus.sites import Server
from hortus.watching import Serving, Watcher
from workers.resuming import Changes


class Listener(Watcher):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


def test_a_solve_that_takes_another_path_says_so_once_and_goes_on(project, model, monkeypatch):
    project.run("solve --objective banana --x0=0,0 --run moved --max-evals 20", code=3)
    monkeypatch.chdir(project.root)
    server, listener = Server(Location()), Listener()
    uid = runs.find(server.store, "moved")
    solve = solve_of(server.store, uid)
    elsewhere = replace(solve, max_evals=None, problem=replace(solve.problem, method="BFGS"))
    spec = pinning.with_driver(runs.read_spec(server.store, uid, 0), elsewhere)

    server.resume(uid, Changes(spec), Serving(watcher=listener))

    assert ["left the path" in warning for warning in listener.warnings] == [True]
    assert runs.require(server.store, uid).status == "finished"
    assert len(model.calls()) == len(set(model.calls()))
    server.store.close()
