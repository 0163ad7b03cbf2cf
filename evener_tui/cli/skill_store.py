"""`evener-tui skill add`, `update`, `sync`, `remove` and `list`."""

from __future__ import annotations

import argparse
import asyncio

from evener_tui.cli.confirm import NOT_AGREED, ask, confirm
from evener_tui.cli.link import link
from evener_tui.cli.output import print_json, say, say_wrapped, tell
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.review import Scope
from evener_tui.protocol.skill_store import SkillAction, SkillOffer, SkillsReview
from evener_tui.text import counted, listed, one_line
from evener_tui.view.exact import revealed
from evener_tui.view.skill_offers import offer_facts, offer_heading, origin_of, state_of


async def act(arguments: argparse.Namespace) -> int:
    async with link(arguments.host, "adding skills") as client:
        return await (_list if arguments.action == "list" else _change)(client, arguments)


async def _list(client: wire.Client, arguments: argparse.Namespace) -> int:
    found = await client.call(wire.SKILLS_ADDED, wire.Target(arguments.cwd))
    skills = [each for each in found.skills if each.scope == "user" or not arguments.user]
    for problem in found.problems:
        tell(f"evener-tui: {problem}")
    if arguments.json:
        print_json(skills)
    elif not (skills or found.problems):
        tell("No skill has been added. `evener-tui skill add SOURCE` adds one, and `evener-tui catalog` lists all.")
    else:
        column = max((len(each.name) for each in skills), default=0)
        for each in skills:
            say(f"{each.name:{column}}  {each.scope:7}  {each.state:9}  {one_line(origin_of(each), 1000)}")
            if state_of(each):
                say(f"  {state_of(each)}")
    return int(bool(found.problems))


async def _change(client: wire.Client, arguments: argparse.Namespace) -> int:
    action: SkillAction = "unlock" if arguments.keep_files else arguments.action
    scope: Scope | None = "user" if arguments.user else None
    request = wire.ReviewSkills(action, arguments.cwd, scope, arguments.source, tuple(arguments.names))
    review = await _reviewed(client, request)
    for line in review.unchanged:
        say(line)
    if action not in ("remove", "unlock"):
        for offer in review.offers:
            _show(offer)
    if review.note:
        say(review.note)
    for line in review.refused:
        tell(f"evener-tui: {line}")
    names = [each.name for each in review.offers]
    if names and action in ("add", "update") and not arguments.yes:
        names = _agreed(action.capitalize(), names, review.folder)
    if names:
        done = await client.call(wire.SKILLS_CHANGE, wire.ChangeSkills(request.operation_id, tuple(names)))
        say(" ".join(done.lines))
    elif not (review.unchanged or review.refused):
        tell("No skill has been added. `evener-tui skill add SOURCE` adds one.")
    return int(bool(review.refused))


async def _reviewed(client: wire.Client, request: wire.ReviewSkills) -> SkillsReview:
    """Says which source it is waiting for."""
    call, told = asyncio.create_task(client.call(wire.SKILLS_REVIEW, request)), set()
    try:
        while not (await asyncio.wait([call], timeout=0.2))[0]:
            for step in (await client.call(wire.PLUGIN_PROGRESS, wire.Progress(request.operation_id))).lines:
                if step not in told and "% (" not in step:
                    told.add(step)
                    tell(step)
        return call.result()
    finally:
        call.cancel()


def _show(offer: SkillOffer) -> None:
    say("".join(text for text, _ in offer_heading(offer)))
    for text, _ in offer_facts(offer):
        say_wrapped(text, "  ")
    for file in offer.diffs:
        if file.remark:
            say(f"{file.path}: {file.remark}")
        for line in file.diff.split("\n")[:-1]:
            say("".join(text for text, _ in revealed([(line.expandtabs(4), "")])))
    say()


def _agreed(verb: str, names: list[str], folder: str) -> list[str]:
    where = f"{'to' if verb == 'Add' else 'in'} {folder}"
    if len(names) == 1:
        words = names if confirm(f"{verb} {names[0]} {where}?") else []
    else:
        say_wrapped(f"{counted(len(names), 'skill')}: {', '.join(names)}")  # most have scrolled away by now
        answer = ask(f"{verb} them {where}? [y/N, or some of their names]")
        words = names if answer.lower() in ("y", "yes") else answer.replace(",", " ").split()
    if not words or " ".join(words).lower() in ("n", "no"):
        raise Problem(NOT_AGREED)
    if unknown := [word for word in words if word not in names]:
        raise Problem(f"Nothing was changed: {listed(unknown)} is not among them.")
    return words
