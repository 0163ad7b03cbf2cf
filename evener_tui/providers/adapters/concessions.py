"""Things that only some servers refuse, and that no model list tells of.

A request goes out in its best form. If the server's refusal names one of these, it goes again without.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from enum import Enum

from evener_tui.protocol.messages import AssistantMessage, Image, Message, Replay, Request

BRIDGE = "I have the results."  # the assistant's line between tool results and the user's next words


class Concession(Enum):
    """Each has the server's complaint, and what the user is told about the next attempt."""

    STRICT_ROLES = (
        r"roles must alternate|role 'user' after role 'tool'",
        "The server wants roles to alternate; adding an assistant line after tool results.",
    )
    SHORT_CALL_IDS = (
        r"tool call id.{0,120}length (of )?9",
        "The server wants call ids of nine characters; shortening them.",
    )
    COMPLETION_TOKENS = (
        r"use 'max_completion_tokens' instead",
        "The server wants max_completion_tokens; sending that.",
    )
    NO_USAGE = (
        r"stream_options",
        "The server cannot report usage in a stream; token counts will be estimates.",
    )
    NO_NULL_CONTENT = (
        r"content\W.{0,40}(must be|should be|expected) (a |a valid )?string|content\W.{0,20}(cannot|must not) be null",
        "The server wants text in every message; sending an empty one beside tool calls.",
    )
    NO_CACHE_MARKS = (
        r"cache.control|cache.?point|prompt caching|content\W.{0,40}(must be|should be|expected) (a |a valid )?string",
        "The server does not take cache marks; sending none, so each request may cost in full.",
    )
    ALL_REASONING = (
        r"reasoning_content\W* is missing|missing \W?reasoning_content|thinking mode must be passed back",
        "The server wants reasoning with every earlier answer; sending it, or a blank where there was none.",
    )
    # As after a change of account, which the conversation does not show.
    NO_OLD_REASONING = (
        r"signature.{0,40}thinking|thinking.{0,60}(signature|cannot be modified)"
        r"|(invalid|corrupted) thought.signature|thought.signature is not valid"
        r"|encrypted.content.{0,120}(verified|decrypted)|required (following|'reasoning') item"
        r"|srvtoolu_|server_tool_use|web_search_(tool_result|call(?!\.))|invalid \W?encrypted_(content|index)"
        r"|(reasoning(_content|_details)?|extra_content)\W.{0,60}(unsupported|not permitted)",
        "The server no longer takes the model's earlier reasoning; leaving it out.",
    )
    NO_WEB_SEARCH = (
        r"web.?search",
        "This account or model has no web search; going on without it.",
    )
    NO_NOTES = (
        r"thinking\.(\w+\.)?display|anthropic.beta|beta flag",
        "The server cannot tell the model's notes from its reasoning, so they do not show at the default detail.",
    )
    NO_EFFORT = (
        r"(reasoning|output_config)[._]effort|effort parameter|output_config|think value|thinking.level",
        "The model does not take this effort; using its default.",
    )
    NO_REASONING_OPTIONS = (
        r"adaptive thinking|thinking\.(type|display)|reasoning\.summary|reasoning summaries"
        r"|encrypted content is not supported|unsupported parameter: 'reasoning",
        "The model does not take the reasoning options; using its defaults.",
    )
    NO_TOOLS = (
        r"(not|n't|that) support (tools|tool (use|call)|function call)|(tools|tool (use|calling)|function calling)\W? "
        r"(is |are )?not (supported|enabled)|requires --(jinja|enable-auto-tool-choice)",
        "The model takes no tools on this server, so it cannot read files, change them or run commands. It can "
        "still chat and take the skills that you select.",
    )
    FEWER_IMAGES = (
        r"many.image|too (many images|much media)|number of images|total image size"
        r"|(at most|maximum of|more than|up to|max) \d+ image|images per (request|prompt)",
        "The server takes no more images; the model gets a note in place of the older half.",
    )
    ONE_IMAGE = (
        r"could not process image|(invalid|a valid) image|image.{0,40}(exceed|too (large|big))|image (format|type)",
        "The server refused an image; the model gets a note in its place.",
    )
    NO_IMAGES = (
        r"(image|vision|multi-?modal)\w*\W.{0,60}(not supported|unsupported|only supported)"
        r"|(not |n't |that )support.{0,30}(image|vision|multi-?modal)|not a multi-?modal"
        r"|unknown variant .image_url",
        "The server refused an image; the model gets a note in its place.",
    )

    def __init__(self, complaint: str, notice: str) -> None:
        self.complaint = complaint
        self.notice = notice

    def withdrawn_from(
        self, request: Request, still_sent: Callable[[Replay | Image], bool]
    ) -> Sequence[Replay | Image]:
        """Only these are given up: later reasoning and later images get their own chance."""
        messages, images = request.messages, images_in(request.messages, still_sent)
        answers = {at: message for at, message in enumerate(messages) if isinstance(message, AssistantMessage)}
        match self:
            case Concession.NO_OLD_REASONING:
                return [answer.replay for answer in answers.values() if answer.replay and still_sent(answer.replay)]
            case Concession.FEWER_IMAGES:  # half, since each change to the conversation's start costs its cache
                return images[: len(images) // 2]
            case Concession.ONE_IMAGE:  # the server has taken those that were answered
                suspects = images_in(messages[max(answers, default=0) :], still_sent) or images
                return sorted(suspects, key=lambda image: -len(image.data))[:1]
            case Concession.NO_IMAGES:
                return images
        return ()


SEARCH_REFUSED = frozenset({Concession.NO_WEB_SEARCH, Concession.NO_TOOLS})


def images_in(messages: Sequence[Message], still_sent: Callable[[Image], bool]) -> list[Image]:
    shown = (message.images for message in messages if not isinstance(message, AssistantMessage))
    return [image for images in shown for image in images if still_sent(image)]


def concessions_for(words: str) -> list[Concession]:
    return [concession for concession in Concession if re.search(concession.complaint, words, re.IGNORECASE)]
