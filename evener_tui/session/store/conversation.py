"""Copying the part of the state that a rewind takes back, and putting it back."""

from __future__ import annotations

import copy
from typing import Any

from evener_tui.session.store.context import Context
from evener_tui.session.store.state import ConversationState, State

Conversation = dict[str, Any]


def conversation_of(state: State) -> Conversation:
    conversation = {name: _copied(getattr(state, name)) for name in ConversationState.__struct_fields__}
    if state.turn:  # it is the moment before a steering input: that turn is not taken up again
        conversation |= {"awaiting_reply": False, "working_on": set()}
    conversation["compactions"] = {key: each for key, each in state.compactions.items() if each.origin != "user"}
    return conversation


def put_back(state: State, conversation: Conversation) -> None:
    rewrites = state.context.rewrites
    for name, value in conversation.items():
        setattr(state, name, _copied(value))
    state.context.rewrites = rewrites + 1


def _copied(value: Any) -> Any:
    """What is inside the containers is never changed in place, so it is shared."""
    duplicate = copy.copy(value)
    if isinstance(value, Context):
        vars(duplicate).update({name: copy.copy(part) for name, part in vars(value).items()})
    return duplicate
