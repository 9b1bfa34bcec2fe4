"""Why packages were not changed."""


class PackageError(Exception):
    """Its text has the cause and the cure."""


class LeftAloneError(PackageError):
    """Nothing is wrong that waiting, or the operator's word, would not cure."""
