"""A server's question as queries for the user, and their responses as the values that it asked for."""

from __future__ import annotations

import json
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from uuid import uuid4

from evener_tui.features.mcp.values import Elicitation, Elicited
from evener_tui.protocol.reports import Answer, AskAnswer, AskQuestion, Option, Query, Response
from evener_tui.text import one_line

_FIELD_LIMIT = 50
_TEXT_LIMIT = 8000  # characters
_SKIP, _AGREE, _VISITED = "Leave it empty", "Accept", "I have opened it"

Ask = Callable[[AskQuestion], Awaitable[Answer]]


class _Field:
    def __init__(self, name: str, schema: dict[str, Any], required: bool) -> None:
        self.name, self._schema, self._required = name, schema, required
        self._type = schema.get("type")
        self.error = ""
        self._choices = self._listed(schema.get("items") if self._type == "array" else schema)
        if self._type == "boolean":
            self._choices = {"Yes": True, "No": False}
        self._is_closed = bool(self._choices)
        if (default := schema.get("default")) is not None and default not in self._choices.values():
            self._choices[", ".join(map(str, default)) if isinstance(default, list) else str(default)] = default

    @staticmethod
    def _listed(schema: Any) -> dict[str, Any]:
        """Each choice's value, by its label."""
        if not isinstance(schema, dict):
            return {}
        titled = [each for each in schema.get("oneOf") or schema.get("anyOf") or () if isinstance(each, dict)]
        values = schema.get("enum") or [each.get("const") for each in titled]
        titles = schema.get("enumNames") or [each.get("title") for each in titled]
        usable = len(set(filter(None, titles))) == len(values)
        return {str(title): value for title, value in zip(titles if usable else values, values, strict=True)}

    def query(self, lead: str) -> Query:
        schema = self._schema
        about = ": ".join(str(each) for each in (schema.get("title") or self.name, schema.get("description")) if each)
        limits = [f"{key} {schema[key]}" for key in ("format", "minimum", "maximum") if key in schema]
        text = "\n".join(filter(None, [lead, self.error, about + (f" ({', '.join(limits)})" if limits else "")]))
        options = [
            Option(label, "the default" if value == schema.get("default") else "")
            for label, value in self._choices.items()
        ]
        skip = [Option(_SKIP)] if not self._required and "default" not in schema else []
        return Query(text[:_TEXT_LIMIT], (*options, *skip), self._type == "array")

    def value(self, response: Response) -> Any:
        """`None` leaves it out. Raises `ValueError`, with what to tell the user."""
        chosen = [self._choices[label] for label in response.chosen if label in self._choices]
        typed = response.text.strip()
        if self._type == "array":
            values = [each for some in chosen for each in (some if isinstance(some, list) else [some])]
            values += [self._typed(each.strip()) for each in typed.split(",") if each.strip()]
            self._check(len(values), "minItems", "maxItems", "Choose {}.")
            return list(dict.fromkeys(values)) if values or self._required else None
        if typed and chosen:
            raise ValueError(f"Choose or type, not both. You typed: {typed}")
        if not (typed or chosen) and self._required:
            raise ValueError("This one is needed.")
        return self._typed(typed) if typed else next(iter(chosen), None)

    def _typed(self, text: str) -> Any:
        if self._is_closed:
            for label, value in self._choices.items():
                if text.casefold() in (label.casefold(), json.dumps(value).strip('"').casefold()):
                    return value
            raise ValueError(f"`{one_line(text, 200)}` is not one of the choices.")
        if self._type not in ("number", "integer"):
            self._check(len(text), "minLength", "maxLength", "Write {} characters.")
            return text
        try:
            number = int(text) if self._type == "integer" or text.lstrip("-").isdigit() else float(text)
            if not math.isfinite(number):
                raise ValueError
        except (ValueError, OverflowError):
            raise ValueError(
                f"`{one_line(text, 200)}` is not a {'whole ' if self._type == 'integer' else ''}number."
            ) from None
        self._check(number, "minimum", "maximum", "It must be {}.")
        return number

    def _check(self, size: float, least: str, most: str, advice: str) -> None:
        if size < self._schema.get(least, size):
            raise ValueError(advice.format(f"at least {self._schema[least]:g}"))
        if size > self._schema.get(most, size):
            raise ValueError(advice.format(f"at most {self._schema[most]:g}"))


async def fill_in(elicitation: Elicitation, server: str, ask_user: Ask) -> Elicited:
    """An answer that does not fit its field is asked for again."""

    async def ask(queries: tuple[Query, ...]) -> AskAnswer:
        answer = await ask_user(AskQuestion(uuid4().hex, queries, server=server))
        assert isinstance(answer, AskAnswer)
        return answer

    message, required = elicitation.message[:_TEXT_LIMIT], elicitation.schema.get("required") or ()
    properties = elicitation.schema.get("properties") or {}
    if len(properties) > _FIELD_LIMIT:
        return Elicited("cancel")
    if elicitation.url or not properties:
        lead = (
            f"{message}\nOpen this in your browser, if you trust it:\n{elicitation.url}" if elicitation.url else message
        )
        agree = _VISITED if elicitation.url else _AGREE
        answer = await ask((Query(lead, (Option(agree),)),))
        agreed = any(agree in each.chosen or each.text.lower() in ("y", "yes") for each in _responses(answer))
        return Elicited("accept", None if elicitation.url else {}) if agreed else _refusal(answer)
    waiting = [_Field(name, schema, name in required) for name, schema in properties.items()]
    values: dict[str, Any] = {}
    while waiting:
        answer = await ask(tuple(field.query(message if field is waiting[0] else "") for field in waiting))
        if not (responses := _responses(answer)):
            return _refusal(answer)
        for field, response in zip(list(waiting), responses, strict=False):
            try:
                values[field.name] = field.value(response)
                waiting.remove(field)
            except ValueError as error:
                field.error = str(error)
    return Elicited("accept", {name: value for name, value in values.items() if value is not None})


def _responses(answer: AskAnswer) -> Sequence[Response]:
    """Words that were sent from the composer answer the next field. Once the user declines, nothing is sent."""
    responses = (*answer.responses, Response(text=answer.message)) if answer.message else answer.responses
    return () if answer.declined or Response() in responses else responses


def _refusal(answer: AskAnswer) -> Elicited:
    return Elicited("cancel" if answer.unattended else "decline")
