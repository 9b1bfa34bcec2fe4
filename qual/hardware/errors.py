"""Failures of the CUDA stack, apart from it so that they can be caught where it is not installed."""


def install_cure(what: str, extra: str) -> str:
    return (
        f"Install {what}: pip install '.[{extra}]' in a clone of Rackwright, or "
        f"pip install 'rackwright[{extra}] @ git+URL' with its repository's URL."
    )


GPU_EXTRA_CURE = install_cure("the CUDA libraries", "gpu")


class CudaError(Exception):
    """CUDA or cuBLAS failed at work that a healthy card does."""


class SetUpError(Exception):
    """The work cannot be tried on this machine as it is set up, which says nothing about the card."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}. {cure}")
        self.cause = cause
        self.cure = cure


class NoRoomError(SetUpError):
    """The card has too little free memory."""
