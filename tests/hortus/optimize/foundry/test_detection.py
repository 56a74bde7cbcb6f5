import pytest

from contracts.errors import InvalidInput
from contracts.evaluators import MAX_SOURCE_BYTES, Shape

PUMPS = '''
    import collections, functools, math
    from math import fsum
    import numpy as np

    DUTY = np.linspace(1, 2, 17)
    PIPE = collections.namedtuple("Pipe", "shape width")("round", 2)
    root, total = np.sqrt, fsum

    def logged(function):
        def inner(*args):
            return function(*args)
        return inner

    def head_3d(q): return q[0] * q[2]
    def get_speed(q): return q[4]
    def sum_flows(q): return q[0] + q[1]
    def wear(q):
        """Keep this under the limit."""
        q = np.asarray(q, dtype=float)
        inlet, outlet = q
        return inlet * outlet
    def off_duty(q): return np.sum((q - DUTY) ** 2)
    def peak(q): return max(q)
    def pairs(q): return np.sum(np.prod(q.reshape(-1, 2), axis=1))
    def first_three(q): return np.sum(q[:3] ** 2)
    def _inner(q, gain): return gain * q[3]
    doubled = functools.partial(_inner, gain=2)
    @logged
    def power(flow, head): return flow * head
    def swing(angle): return math.sin(angle) if isinstance(angle, float) else angle.degrees
    def report(q): return {"noise": q[0], "heat": q[1], "state": "fine"}
    def sloped(q): return q[0] * q[1], [q[1], q[0]]
    def tuned(q, settings): return q[0] * settings.gain
    def banner(): print("pumps")
    async def remote(q): return 1.0
'''


def test_dimension_purpose_and_id_are_detected(workshop):
    workshop.write("pumps.py", PUMPS)
    inspection = workshop.inspect("pumps.py")
    found = {each.evaluator_id: each for each in inspection.candidates}
    assert {name: (it.dimension, it.dimension_is_minimum, it.purpose) for name, it in found.items()} == {
        "head_eval": (3, True, "objective"),
        "speed_eval": (None, False, "constraint"),
        "sum_flows_eval": (2, True, "constraint"),
        "wear_eval": (2, False, "constraint"),
        "off_duty_eval": (17, False, "objective"),
        "peak_eval": (None, False, "objective"),
        "pairs_eval": (None, False, "objective"),
        "first_three_eval": (3, True, "objective"),
        "doubled_eval": (4, True, "objective"),
        "power_eval": (2, False, "objective"),
        "swing_eval": (1, False, "objective"),
        "report_eval": (2, True, "objective"),
        "sloped_eval": (2, True, "objective"),
    }
    assert [name for name, each in found.items() if each.arguments == "scalars"] == [
        "power_eval",
        "swing_eval",
    ]
    assert found["report_eval"].output == Shape("dict", 2, ("noise", "heat"))
    assert found["sloped_eval"].output == Shape("scalar")
    assert [each.function for each in inspection.skipped] == ["logged", "_inner", "tuned", "banner", "remote"]
    assert not inspection.warnings


def test_a_function_that_fails_its_probe_is_offered_with_a_warning(workshop):
    workshop.write(
        "rig.py",
        """
        import os
        def dies(x): return os.abort() + x[1]
        def stalls(x):
            while True: x[2]
        def sound(x):
            open("litter.txt", "w").close()
            return sum(x)
        """,
    )
    inspection = workshop.inspect("rig.py", timeout_s=2)
    assert [each.dimension for each in inspection.candidates] == [2, 3, None]
    assert [each.function for each in inspection.warnings] == ["dies", "stalls"]
    assert not (workshop.root / "litter.txt").exists()


def test_no_function_is_called_without_probing_or_unless_it_is_asked_for(workshop):
    workshop.write(
        "rig.py", "def a(x): return open(__file__ + '.called', 'w').write('')\ndef _b(x): return x[1] ** 2"
    )
    assert workshop.inspect("rig.py", probe=False).candidates[0].output is None
    assert [each.function for each in workshop.inspect("rig.py", only=("_b",)).candidates] == ["_b"]
    assert not (workshop.root / "rig.py.called").exists()
    with pytest.raises(InvalidInput, match="Did you mean _b"):
        workshop.inspect("rig.py", only=("b",))


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("a = 1\ndef f(x:\n", r"rig\.py, line 2: SyntaxError"),
        ("a = 1\nimport absent_cfd\n", r"rig\.py, line 2: .*absent_cfd.*Install it"),
        ("import cracked\n", r"cracked\.py, line 1: .*SyntaxError"),
        ("a = 1\nb = input('b? ')\n", r"rig\.py, line 2: .*asked for input"),
        ("a = 1\nwhile a: pass\n", r"rig\.py, line 2: The import .*timed out"),
        ("raise SystemExit('no licence')\n", r"rig\.py, line 1: .*exit: no licence"),
        ("def f(x): return 1\n".encode("utf-16"), "Save it as Python source in UTF-8"),
        ("import table\n", "too large"),
    ],
    ids=["syntax", "missing", "sibling", "prompt", "loop", "exit", "utf-16", "large"],
)
def test_a_file_that_cannot_be_imported_is_refused_with_its_place(workshop, source, said):
    workshop.write("rig.py", source)
    workshop.write("cracked.py", "def (")
    workshop.write("table.py", b"#" * MAX_SOURCE_BYTES)
    with pytest.raises(InvalidInput, match=said):
        workshop.inspect("rig.py", timeout_s=1)
