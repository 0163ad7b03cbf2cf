"""The built-in controls that choose one of a list, and the palette."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from evener_tui.client.draft import Chip, Draft
from evener_tui.config.choices import DETAIL_LEVELS, THEMES
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.text import one_line, short_number
from evener_tui.ui import builtins
from evener_tui.ui.switching import relaunch
from evener_tui.view.completion import Offer, Offers
from evener_tui.view.keys import MAIN, spelled
from evener_tui.view.styled import padded
from evener_tui.widgets.picker import Action, Pick, Picker

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_LEVELS = (
    "messages, receipts and errors, and a line for each run of tool calls",
    "what each call is for, and the runtime's own notices",
    "a row for each call, with its result in brief",
    "rows open: diffs and output",
    "reasoning, advisories, digests and token counts",
)
_THEMES = ("your terminal's own colours", "light text on a dark background", "dark text on a white background")
_NO_MODELS = (
    "For a real model, start with ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY set, "
    "or type a name such as ollama/NAME."
)
_PALETTE_KEYS = ("browse", "external_editor", "recover", "next_detail", "repaint")


def _one_of(
    app: EvenerApp, what: str, choices: Mapping[str, str], typed: Draft, current: str, choose: Callable[[str], None]
) -> None:
    name = typed.expanded().strip()
    if name in choices:
        choose(name)
    elif name:
        raise Problem(f"There is no {what} called {name}. Choose from {', '.join(choices)}.")
    else:
        picks = [Pick(each, ((f"{each:10}", ""), (about, "muted"))) for each, about in choices.items()]
        app.dialogs.append(Picker(what.capitalize(), picks, {"enter": Action("choose", choose)}, current=current))


async def choose_detail(app: EvenerApp, typed: Draft) -> None:
    levels = dict(zip(DETAIL_LEVELS, _LEVELS, strict=True))
    _one_of(app, "detail level", levels, typed, DETAIL_LEVELS[app.conversation.reading.level], app.set_detail)


async def choose_theme(app: EvenerApp, typed: Draft) -> None:
    _one_of(app, "theme", dict(zip(THEMES, _THEMES, strict=True)), typed, app.palette.theme, app.set_theme)


async def choose_model(app: EvenerApp, typed: Draft) -> None:
    conversation = app.conversation
    options = conversation.setup.options if conversation.follower else conversation.target.options

    async def choose(name: str) -> None:
        if conversation.follower:
            await conversation.call(wire.MODEL_SET, wire.Named(conversation.ref, name))
        else:
            await relaunch(app, options.switched_to(name))

    if not typed.is_blank():
        await choose(typed.expanded().strip())
        return
    app.say("Asking the providers for their models…")
    found = await conversation.call(wire.MODEL_LIST, wire.Target(conversation.cwd, options))
    app.say("")
    picks = [
        Pick(each.id, ((each.id, ""), (f"  {short_number(each.window)} window" if each.window else "", "muted")))
        for each in found.models
    ]
    app.dialogs.append(
        Picker(
            "Model",
            picks,
            {"enter": Action("choose", lambda name: app.first(choose(name)))},
            current=conversation.status.model if conversation.status else options.model,
            remark=" ".join([*found.problems, _NO_MODELS * (len(picks) == 1)]).strip(),
            takes_typed=True,
        )
    )


def palette(app: EvenerApp) -> None:
    """Unlike the slash menu it discovers afresh, so it shows what a /reload would add."""
    conversation, known = app.conversation, app.composing.offers
    doings: dict[str, Callable[[], object]] = {}

    def picks(offers: list[Offer]) -> list[Pick]:
        rows: list[tuple[str, str, str, Callable[[], object]]]
        rows = [(f"/{each.name}", each.kind, each.description, _doing(app, each)) for each in offers]
        keyed = (binding for binding in MAIN if binding.action in _PALETTE_KEYS)
        rows += [(spelled(each.keys), "key", each.help, _performing(app, each.action)) for each in keyed]
        doings.update({f"{name} {kind}": doing for name, kind, _, doing in rows})
        return [
            Pick(
                f"{name} {kind}",
                (*padded([(name, "")], app.size.width * 3 // 10), (f" {kind:9}{one_line(about[:300], 200)}", "muted")),
                f"{name[1:] if kind != 'key' else name} {about[:200]}",
            )
            for name, kind, about, _ in rows
        ]

    picker = Picker(
        "Palette", picks(known.builtins + known.inline), {"enter": Action("run", lambda key: doings[key]())}
    )
    app.dialogs.append(picker)

    async def add_what_is_new() -> None:
        target = wire.Target(conversation.cwd, conversation.setup.options)
        fresh = Offers((await conversation.call(wire.CATALOG_READ, target)).setup.diagnostics, ()).inline
        new = [
            each._replace(description=f"(after /reload) {each.description}") for each in fresh if not known.has(each)
        ]
        picker.offer(picks(known.builtins + known.inline + new))

    app.attempt(add_what_is_new())


def _performing(app: EvenerApp, action: str) -> Callable[[], object]:
    return lambda: app.perform(action)


def _doing(app: EvenerApp, offer: Offer) -> Callable[[], object]:
    if offer.kind == "built-in":
        return lambda: app.first(builtins.run(app, offer.name))
    return lambda: app.editor.place(
        app.editor.cursor, Chip("skill" if offer.kind == "skill" else "command", offer.name)
    )
