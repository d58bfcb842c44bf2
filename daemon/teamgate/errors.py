"""Errors that are the user's to mend. Anything else is a bug, and exits with 3."""


class UserError(Exception):
    """Bad usage, config or plan. The message names the cause and the remedy; the exit code is 2."""


class PlanError(UserError):
    pass


class ConfigError(UserError):
    pass


class DraftError(PlanError):
    """The plan says that it is not ready to run."""
