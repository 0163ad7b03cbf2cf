"""The methods that list and manage stored sessions. None of them opens one."""

from __future__ import annotations

import asyncio
from pathlib import Path

from msgspec.structs import replace

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import with_worktree
from evener_tui.appwire.server.presence import state_of
from evener_tui.appwire.transport.sockets import is_live, live_sessions
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.protocol import methods as wire
from evener_tui.session.store.journal import SessionBusy, journal_path, read_tail
from evener_tui.session.store.listing import find_session, is_known_by, latest_session, list_sessions
from evener_tui.session.store.search import last_said, passage_with

STORED_METHODS = Handlers[None]()

_MESSAGES_IN_GLIMPSE = 4


def folder_meant(params: wire.Target) -> Path:
    """With a worktree's name, the folder there."""
    cwd = project_folder(params.cwd)
    if params.options.worktree is None:
        return cwd
    return WorktreePlace.planned(cwd, params.options.worktree).folder_for(cwd)


def threads() -> wire.Threads:
    """A listed thread claims no capability: that is only ever learned from the session itself."""
    states = {each: state_of(each) for each in live_sessions()}
    listed = (
        wire.Thread(
            *(wire.ref_of(s.id), s.id, s.cwd, s.title, s.created, s.updated, s.id in states, s.problem),
            state=states.get(s.id, "ended"),
            headless=s.headless,
        )
        for s in list_sessions()
    )
    return wire.Threads(tuple(map(with_worktree, listed)))


def search(text: str) -> wire.Threads:
    """Those that are known by `text`, or have it in what was said or done."""
    known = {each.id for each in list_sessions() if is_known_by(each, text)}
    found = (replace(each, passage=passage_with(each.id, text)) for each in threads().threads)
    return wire.Threads(tuple(each for each in found if each.passage or each.id in known))


def glimpse(ref: str) -> wire.Glimpse:
    from evener_tui.session import managing

    session_id = find_session(wire.id_of(ref))
    return wire.Glimpse(tuple(last_said(session_id, _MESSAGES_IN_GLIMPSE)), managing.saved_copies(session_id))


def session_meant(params: wire.Resume, *, for_person: bool) -> str:
    if params.ref:
        return find_session(wire.id_of(params.ref), Path(params.cwd).expanduser())
    return latest_session(folder_meant(params), for_person=for_person)


def tail(params: wire.Resume) -> wire.Tail:
    session_id = session_meant(params, for_person=True)  # only a screen shows a tail
    return wire.Tail(tuple(read_tail(journal_path(session_id))))


def rename(ref: str, title: str) -> None:
    from evener_tui.session import managing

    managing.rename(find_session(wire.id_of(ref)), title)


def ended_session(ref: str) -> str:
    session_id = find_session(wire.id_of(ref))
    if is_live(session_id):
        raise SessionBusy(f"Session {session_id} is live, so it cannot be deleted. End it first.")
    return session_id


def delete(ref: str) -> None:
    from evener_tui.session import managing

    managing.delete(ended_session(ref))


@STORED_METHODS.answers(wire.THREAD_LIST)
async def _list(_: None, __: wire.Nothing) -> wire.Threads:
    return await asyncio.to_thread(threads)


@STORED_METHODS.answers(wire.THREAD_SEARCH)
async def _search(_: None, params: wire.Search) -> wire.Threads:
    return await asyncio.to_thread(search, params.text)


@STORED_METHODS.answers(wire.THREAD_GLIMPSE)
async def _glimpse(_: None, params: wire.OnThread) -> wire.Glimpse:
    return await asyncio.to_thread(glimpse, params.ref)


@STORED_METHODS.answers(wire.THREAD_TAIL)
async def _tail(_: None, params: wire.Resume) -> wire.Tail:
    return await asyncio.to_thread(tail, params)


@STORED_METHODS.does(wire.THREAD_RENAME)
async def _rename(_: None, params: wire.Named) -> None:
    await asyncio.to_thread(rename, params.ref, params.name)


@STORED_METHODS.does(wire.THREAD_DELETE)
async def _delete(_: None, params: wire.OnThread) -> None:
    await asyncio.to_thread(delete, params.ref)
