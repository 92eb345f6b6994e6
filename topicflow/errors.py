"""The exceptions that topicflow raises."""


class UserError(ValueError):
    """Invalid input. The message gives the cause, the location and the fix."""


class CorruptDataError(UserError):
    """A stored file differs from what was written."""


class WorkerLostError(RuntimeError):
    """A worker died and its shards are lost, so the stage must restart from its checkpoint."""
