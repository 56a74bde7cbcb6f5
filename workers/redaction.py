"""Keeping secrets out of what is stored. Errors quote them: a provider may echo the key that it refused."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\bsk-[\w-]{12,}|(?<=Bearer )[\w.~+/-]{8,}=*|(?<=://)[^\s/:@]{0,200}:[^\s/@]{1,500}(?=@)"
)
_SHORTEST_SECRET = 8


def redacted(text: str) -> str:
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return _SECRET_SHAPE.sub("[redacted]", text).encode(errors="backslashreplace").decode()
