"""Every failure that Triage explains to a person. A message names the cause and the next step."""


class TriageError(Exception):
    """Something failed in a way that the operator can act on."""

    def __init__(self, message: str = "", *, hint: str = "") -> None:
        """`hint` is the next step at a terminal, with its command or flag. A page shows only `plain`."""
        super().__init__(f"{message} {hint}" if hint else message)
        self.plain = message


class UsageError(TriageError):
    """An argument, a setting or an input file is wrong."""


class NotFound(UsageError):
    """No session or remediation has that id."""


class Forbidden(TriageError):
    """This person may not do that."""


class Busy(TriageError):
    """Too much is running. The same request may work later."""


class Conflict(TriageError):
    """Someone else got there first, or the thing is no longer in a state that allows this."""


class Held(Conflict):
    """Another process has the session's lease."""


class JournalError(TriageError):
    """The journal cannot be read or extended, so nothing may go on."""


class Archived(JournalError):
    """The session has been moved out of the journal. The message says where to."""


class TargetError(TriageError):
    """The target cannot be reached, or stopped answering."""


class HostKeyChanged(TargetError):
    """Another machine may be answering in the target's name."""


class NeverSent(TargetError):
    """A write certainly did not reach the target."""


class FileError(TriageError):
    """The target answered, but a file there could not be read."""


class BrainError(TriageError):
    """The model gave no usable turn."""


class ModelRefused(BrainError):
    """The model declined to go on."""


class ContextFull(BrainError):
    """The conversation no longer fits the model, even shortened."""


class SpendLimitReached(BrainError):
    """The session, or the fleet run that it is part of, has spent what it may."""


class Stopping(TriageError):
    """The process is shutting down. The session stays as it is, to go on later."""


class Abandoned(TriageError):
    """A person's editor ended without a result."""


class Refused(TriageError):
    """A finding or a proposal breaks a rule. The message goes back to the brain that made it."""


class NotAuthorized(TriageError):
    """A write was attempted that no approval covers."""
