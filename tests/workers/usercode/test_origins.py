import json

import pytest

import hortus
from workers.usercode.origins import is_users


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("/home/project/world.py", True),
        ("/another/environment/lib/site-packages/msgspec/__init__.py", False),
        ("/usr/lib/python3/dist-packages/yaml/__init__.py", False),
        (json.__file__, False),
        (hortus.__file__, False),
    ],
)
def test_only_a_users_own_files_are_theirs(file, expected):
    assert is_users(file) is expected
