"""A delegate at work: the session's own loop, over a journal of its own."""

from __future__ import annotations

from fnmatch import fnmatchcase

from msgspec.structs import replace

from evener_tui.config.error_log import explain
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol import events as ev
from evener_tui.protocol.results import Result
from evener_tui.sandbox.running import Running
from evener_tui.session.configuration import Configuration, Toolbox
from evener_tui.session.delegates.assignments import Assignment, Assignments
from evener_tui.session.delegates.trace import Trace
from evener_tui.session.model import open_model
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.store import Store
from evener_tui.session.turn.loop import run_until_idle
from evener_tui.system.child import Exit

DEPTH_LIMIT = 2
# A role's `tools` limits what a delegate can do to the project; these act only on its own context.
_ALWAYS_IN_A_ROLE = ("use_skill", "compact_context")


def reopened(parent: Runtime, delegate: str) -> Store:
    """Raises `Problem`."""
    store = Store.open(delegate)
    if store.header.parent != parent.store.header.session_id:
        store.journal.close()
        raise Problem("It belongs to the session that this one was forked from.")
    return store


async def work(parent: Runtime, store: Store, assignment: Assignment, trace: Trace) -> Result:
    """Until the task has ended. The caller closes the journal."""
    config = parent.config
    model, wanted = config.model, store.state.options.model or config.model.info.id
    try:
        # One in the background outlasts the turn, and so perhaps the parent's connection.
        if wanted != model.info.id or assignment.job_id:
            options = replace(config.options, model=model.info.id, base_url=model.base_url).switched_to(wanted)
            model = await open_model(
                wanted, options.base_url, options.context_window, config.environment.settings.gateway
            )
        if wanted == config.model.info.id and parent.state.learned_window and not store.state.learned_window:
            store.commit([parent.state.learned_window])
        tools = _tools_for(store.state.role, config.tools, parent.depth + 1)
        own = Configuration(store.state, config.environment, config.workspace, tools, model, config.options)
        trace.committed(store.events[assignment.position :])
        await run_until_idle(Runtime(store, trace, own, parent))
    except SaveFailed:
        raise
    except Exception as error:
        return trace.result(explain(error, "this delegate"))
    finally:
        if model is not config.model and model.provider:
            await model.provider.close()
    return trace.result()


class BackgroundDelegate(Running):
    """A job whose output is its steps. Its report is journalled with its end."""

    def __init__(self, parent: Runtime, assignment: Assignment, store: Store) -> None:
        self._result = Result("")
        self._trace = trace = Trace(parent, assignment, lambda _: None)
        trace.on_step = lambda line: self._take(f"{line}\n".encode())

        async def run() -> Exit:
            self._result = await work(parent, store, assignment, trace)
            parent.commit(*trace.warnings)
            return Exit(1 if self._result.is_error else 0)

        jobs = parent.jobs
        line = jobs.recorded[assignment.job_id][0].command
        super().__init__(line, jobs.output(parent.config.budget.output_limit), run)
        self.task.add_done_callback(lambda _: store.journal.close())
        jobs.keep(assignment.job_id, self, lambda: (self._final_report(), ""))

    @property
    def outcome(self) -> str:
        if self.running or self.stopped_because:
            return super().outcome
        return "failed" if self._result.is_error else "finished"

    def _final_report(self) -> str:
        return self._result.text or self._trace.so_far("The delegate did not finish.")


def resume_in_background(session: Runtime) -> None:
    """Those that an earlier run left at work."""
    jobs = session.jobs
    for job_id, (started, ended) in list(jobs.recorded.items()):
        if started.delegate and not ended and job_id not in jobs.commands:
            assignment = session.store.slice(Assignments).latest[started.delegate]
            try:
                BackgroundDelegate(session, assignment, reopened(session, started.delegate))
            except Problem as error:
                session.commit(ev.JobEnded(job_id, "failed", output=f"The delegate cannot go on. {error}"))


def _tools_for(role: ev.RoleFrozen | None, parents: Toolbox, depth: int) -> Toolbox:
    """A delegate never has a tool that its parent lacks."""

    def has(name: str) -> bool:
        name = "shell" if name == "job" else name  # whoever can start a job can read and stop it
        name = "edit_file" if name == "apply_patch" else name
        in_role = role is None or (
            (role.tools is None or _among(name, (*role.tools, *_ALWAYS_IN_A_ROLE)))
            and not _among(name, role.disallowed_tools)
        )
        return in_role and name != "present_plan" and (name != "delegate" or depth < DEPTH_LIMIT)

    offered = {name: tool for name, tool in parents.offered.items() if has(name)}
    added = {feature: tools.only(has) for feature, tools in parents.added.items()}
    return Toolbox(offered, {}, added, parents.web_search and has("web_search"))


def _among(tool: str, names: tuple[str, ...]) -> bool:
    """As in a rule, a name also stands for all that are below it, as a server's does for its tools."""
    return any(fnmatchcase(tool, name) or fnmatchcase(tool, f"{name}__*") for name in names)
