"""The four tools, as the model is told of them and as their input is checked."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from triage.core.models import Category, Comparison, Evidence, Impact, Model

ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class ReadInput(Model):
    command: str
    purpose: str = ""


class FindingInput(Model):
    title: str
    explanation: str
    category: Annotated[Category, ANY_CASE]
    impact: Annotated[Impact, ANY_CASE]
    evidence: tuple[Evidence, ...]


class QuestionInput(Model):
    question: str


def text(description: str = "") -> dict[str, Any]:
    return {"type": "string", **({"description": description} if description else {})}


def one_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(map(str, values))}


def list_of(items: dict[str, Any], description: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": description}


def object_of(*optional: str, **properties: dict[str, Any]) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


_COMMAND_STEP = object_of(kind=one_of("command"), command=text("Runs in sh, exactly as written."))
_EDIT_STEP = object_of(
    kind=one_of("edit"),
    path=text("A full path."),
    old=text("Text that occurs exactly once in the file; empty to create a new file."),
    new=text(),
)
_CHECK = object_of(
    "compare",
    "column",
    command=text(),
    expect=text("Text that it must print, or the number to compare with; empty for anything."),
    compare=one_of(*get_args(Comparison))
    | text("`contains` by default. `line` needs a whole line. The others compare the number on the last line."),
    column={"type": "integer", "description": "Which word of the last line is that number, counted from 1."},
)

TOOLS: list[dict[str, Any]] = [
    {
        "name": "run_read_command",
        "description": "Runs a command that only reads, at once, and returns its exit status and redacted output. "
        "Anything that could write, or is outside the read surface, is refused with the reason.",
        "input_schema": object_of(
            command=text(), purpose=text("What you hope to learn, in a few words for the operator.")
        ),
    },
    {
        "name": "record_finding",
        "description": "Records a cause that output from this session proves, and returns its key.",
        "input_schema": object_of(
            title=text("One line that names the culprit."),
            explanation=text("What is wrong, how you know, and what should be done."),
            category=one_of(*Category),
            impact=one_of(*Impact),
            evidence=list_of(
                object_of(command=text("Exactly as it ran."), quote=text("Copied exactly from its output.")),
                "At least one.",
            ),
        ),
    },
    {
        "name": "propose_remediation",
        "description": "Asks a person to approve an exact change. If they do, Triage protects the files, runs the "
        "steps and verifies. The result names the final status.",
        "input_schema": object_of(
            "fixes",
            "before_restore_commands",
            "irreversible",
            title=text(),
            rationale=text("Why this removes the cause."),
            expected_effect=text("What will be different, and what it may disturb."),
            rollback_plan=text("How to take it back, in words."),
            steps=list_of(
                {"anyOf": [_COMMAND_STEP, _EDIT_STEP]}, "They run in order, and stop at the first that fails."
            ),
            verify=list_of(
                _CHECK, "At least one read that fails now, and exits 0 and prints `expect` once the change has worked."
            ),
            rollback_commands=list_of(text(), "Run by an undo, after the files are restored. May be empty."),
            before_restore_commands=list_of(text(), "Run by an undo first, as to stop a service that has the files."),
            irreversible=text("What no undo can bring back, if anything."),
            fixes=list_of(text(), "Keys of the findings that it resolves. Left out, only your one open finding."),
        ),
    },
    {
        "name": "ask_operator",
        "description": "Asks the operator what the machine cannot tell you. The session waits for the answer.",
        "input_schema": object_of(question=text()),
    },
]
