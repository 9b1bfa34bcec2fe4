"""URLs that are safe to show and to store."""

import re


def without_logins(text: str) -> str:
    """Also without queries, which is where some mirrors take a token."""
    return re.sub(r"(://[^\s?]*)\?\S+", r"\1", re.sub(r"://[^/\s]*@", "://", text))
