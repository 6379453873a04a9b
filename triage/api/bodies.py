"""What callers send."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field, StrictBool, StringConstraints

from triage.app.safety import MAX_TYPED_LENGTH
from triage.core.models import Capability
from triage.remediation.prepare import MAX_STEPS

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TYPED_LENGTH)]
Filled = Annotated[Text, Field(min_length=1)]


def _with_plain_line_ends(command: str) -> str:
    """A form may send CRLF, and a shell would take the CR for part of a word."""
    return command.replace("\r\n", "\n")


def _with_a_plain_command(entry: dict[str, Any]) -> dict[str, Any]:
    command = entry.get("command")
    return entry | {"command": _with_plain_line_ends(command)} if isinstance(command, str) else entry


Command = Annotated[str, AfterValidator(_with_plain_line_ends)]
Entry = Annotated[dict[str, Any], AfterValidator(_with_a_plain_command)]  # a step or a check


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewSession(Body):
    target: Filled = Field(description="`mock`, or the name of a host in the inventory.", examples=["mock"])
    authorization: Filled = Field(description="Your word that you may service it.", examples=["Ticket 4711"])
    capability: Capability | None = Field(None, description="It is lowered to what the inventory allows.")
    dry_run: StrictBool | None = None
    symptom: Text | None = None
    brain: Literal["auto", "claude", "rules"] | None = None


class Decision(Body):
    decision: Literal["approve", "reject"]
    digest: Filled = Field(description="Of the remediation, as you were shown it.")
    reason: Text | None = None
    accept_no_rollback: StrictBool | None = Field(None, description="Needed where `needs_confirmation` is true.")
    confirm_host: Text | None = Field(None, description="The target's name; needed where `destructive` is true.")


class Fix(Body):
    authorization: Text | None = Field(None, description="By default, that of the session which gave the advice.")
    dry_run: StrictBool | None = Field(None, description="By default, as that session was.")


class Amendment(Body):
    """What is left out stays as it is."""

    digest: Filled = Field(description="Of the remediation, as you were shown it.")
    steps: list[Entry] | None = Field(None, description="In the shape that the remediation has them.")
    verify: list[Entry] | None = Field(None, max_length=MAX_STEPS)
    rollback_commands: list[Command] | None = None
    before_restore_commands: list[Command] | None = None
    irreversible: Text | None = None


class Dismissal(Body):
    key: Filled = Field(description="Of a finding that has a `dispute`.")
    reason: Text | None = Field(None, description="Needed for an emergency.")


class NewAcceptance(Body):
    key: Filled = Field(description="Of a rule's finding that is no emergency, or of a gap.")
    reason: Filled
    until: date | None = Field(None, description="Its last day.")


class NewNote(Body):
    text: Filled


class NewMessage(Body):
    text: Filled
    answers: int | None = Field(None, description="The `seq` of a question in the timeline, which must still be open.")
    photo: Base64Bytes | None = Field(None, description="In a relay session. The person is asked before it is sent on.")
