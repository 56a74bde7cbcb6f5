"""What a resumed solve does when SciPy leads it elsewhere."""

from msgspec.structs import replace

from bus.connection.location import Location
from bus.storage import catalogue, headers
from bus.storage.specs import read_spec
from hortus.optimize.solve.prepare import solve_of
from hortus.runs.options import ResumeOptions, Watcher
from hortus.runs.server import Server
from hortus.spec.pin import with_driver


class Listener(Watcher):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


def test_a_solve_that_takes_another_path_says_so_once_and_goes_on(project, model, monkeypatch):
    project.run("solve --objective banana --x0=0,0 --run moved --max-evals 20", code=3)
    monkeypatch.chdir(project.root)
    server, listener = Server(Location()), Listener()
    uid = catalogue.find(server.store, "moved")
    solve = solve_of(server.store, uid)
    elsewhere = replace(solve, max_evals=None, problem=replace(solve.problem, method="BFGS"))
    spec = with_driver(read_spec(server.store, uid, 0), elsewhere)

    server.resume(uid, ResumeOptions(spec=spec, watcher=listener))

    assert ["left the path" in warning for warning in listener.warnings] == [True]
    assert headers.require(server.store, uid).status == "finished"
    assert len(model.calls()) == len(set(model.calls()))
    server.store.close()
