from importlib.util import find_spec

# PettingZoo does not install on every Python that we support.
collect_ignore = [] if find_spec("pettingzoo") else ["test_pettingzoo.py"]
