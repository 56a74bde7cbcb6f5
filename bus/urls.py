"""Redis URLs in messages."""

import re


def without_secrets(url: str) -> str:
    url = re.sub(r"(?<=://)([^:@/]*):.*@", r"\1:***@", url)
    return re.sub(r"(password=)[^&]*", r"\1***", url)
