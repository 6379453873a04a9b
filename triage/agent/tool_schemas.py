"""The four tools. What the model is told of each input is generated from the class that validates it."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from triage.core.models import Category, Evidence, Impact, Model, Proposal

Json = dict[str, Any]

ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
# The model is told to give these. They have defaults all the same, so that leaving one out costs no turn.
_ALWAYS_ASKED_FOR = ("purpose", "kind", "expect", "rollback_commands")
_FILLED_IN_BY_CODE = ("seq",)
_LEFT_OUT = ("title", "default", "$ref", "anyOf", "const")


class ReadInput(Model):
    command: str
    purpose: str = Field("", description="What you hope to learn, in a few words for the operator.")


class FindingInput(Model):
    title: str = Field(description="One line that names the culprit.")
    explanation: str = Field(description="What is wrong, how you know, and what should be done.")
    category: Annotated[Category, ANY_CASE]
    impact: Annotated[Impact, ANY_CASE]
    evidence: tuple[Evidence, ...] = Field(description="At least one.")


class QuestionInput(Model):
    question: str


@cache  # on first use, since a run with the rules needs none of it
def tool_definitions() -> tuple[Json, ...]:
    return (
        define_tool(
            "run_read_command",
            "Runs a command that only reads, at once, and returns its exit status and redacted output. "
            "Anything that could write, or is outside the read surface, is refused with the reason.",
            ReadInput,
        ),
        define_tool(
            "record_finding",
            "Records a cause that output from this session proves, and returns its key.",
            FindingInput,
        ),
        define_tool(
            "propose_remediation",
            "Asks a person to approve an exact change. If they do, Triage protects the files, runs the "
            "steps and verifies. The result names the final status.",
            Proposal,
            # The model writes in this order, and a check should follow its steps. Digests fix the class's own order.
            first=("title", "rationale", "expected_effect", "rollback_plan", "steps"),
        ),
        define_tool(
            "ask_operator",
            "Asks the operator what the machine cannot tell you. The session waits for the answer.",
            QuestionInput,
        ),
    )


def define_tool(name: str, description: str, takes: type[Model], first: Sequence[str] = ()) -> Json:
    generated = takes.model_json_schema()
    generated["properties"] = dict.fromkeys(first) | generated["properties"]
    return {"name": name, "description": description, "input_schema": _plain(generated, generated.get("$defs", {}))}


def _plain(schema: Json, definitions: Json) -> Json:
    """Pydantic's schema with its references inlined, and without titles, defaults, nulls or docstrings."""
    if "$ref" in schema:
        plain = _plain(definitions[schema["$ref"].removeprefix("#/$defs/")], definitions)
        plain.pop("description", None)
    elif "anyOf" in schema:
        choices = [_plain(choice, definitions) for choice in schema["anyOf"] if choice != {"type": "null"}]
        plain = {"anyOf": choices} if len(choices) > 1 else choices[0]
    elif "properties" in schema:
        return _plain_object(schema, definitions)
    elif "items" in schema:
        plain = {"type": "array", "items": _plain(schema["items"], definitions)}
    elif "const" in schema:
        plain = {"type": schema["type"], "enum": [schema["const"]]}
    else:
        plain = {"type": schema["type"]}
    return plain | {word: value for word, value in schema.items() if word not in (*plain, *_LEFT_OUT)}


def _plain_object(schema: Json, definitions: Json) -> Json:
    fields = {name: field for name, field in schema["properties"].items() if name not in _FILLED_IN_BY_CODE}
    return {
        "type": "object",
        "properties": {name: _plain(field, definitions) for name, field in fields.items()},
        "required": [name for name in fields if name in (*schema.get("required", ()), *_ALWAYS_ASKED_FOR)],
        "additionalProperties": schema["additionalProperties"],
    }
