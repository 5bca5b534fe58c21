"""Why a function has no kernel."""


class CannotFuseError(ValueError):
    """The function uses something that the compiler lacks, is too large to gain from it, or is
    meant for a machine on which kernels do not run."""


class UnsupportedError(Exception):
    """A rule's refusal, before the lowering has added the primitive and the user's line."""
