"""The command line's grammar. It imports nothing heavy: `--help` and the first frame wait for it."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from evener_tui import __version__
from evener_tui.config.looks import DETAIL_LEVELS, THEMES
from evener_tui.config.option_values import Effort, Permissions, SandboxMode
from evener_tui.problem import Problem
from evener_tui.text import printable

if TYPE_CHECKING:
    from evener_tui.config.options import Options

SHELLS = ("bash", "zsh", "fish")

_EXAMPLES = """\
examples:
  evener-tui                          open the TUI here; with no model set up, `preview` answers
  evener-tui "fix the retry loop"     the same, starting with that message
  evener-tui --continue               go on with this directory's latest session
  evener-tui run --skill NAME "..."   one turn without the TUI
  git diff | evener-tui run "review"  the same, with the piped text attached
  evener-tui --model openai-compatible/NAME --base-url http://localhost:8080/v1"""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _session_id(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it must not be empty; `evener-tui sessions` lists the ids")
    return text


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text.removeprefix("$"))) < 1e9:
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount in dollars, such as 0.50")


def _or_none(parse: Callable[[str], float]) -> Callable[[str], float]:
    return lambda text: 0 if text == "none" else parse(text)


def _session_flags(parser: argparse.ArgumentParser, *, repeated: str) -> None:
    """Flags are accepted on both sides of a subcommand, so neither side may write a default over the other."""
    group = parser.add_argument_group("session flags", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--dir", metavar="DIR", help="the working directory")
    add("--worktree", "-w", metavar="NAME", help="work in a new git worktree; with --continue, go on in that one")
    add("--model", metavar="PROVIDER/NAME", help="the model; also EVENER_MODEL")
    add("--base-url", metavar="URL", help="the server of a compatible provider")
    add("--context-window", metavar="N", type=_positive, help="the model's window, in tokens")
    add("--effort", choices=get_args(Effort), help="how hard the model thinks, if it takes that")
    add("--max-cost", metavar="DOLLARS", type=_or_none(_dollars), help="stop a turn at this cost, or `none`")
    add("--max-steps", metavar="N", type=_or_none(_positive), help="stop a turn after this many requests, or `none`")
    add("--skills-dir", metavar="DIR", action="append", dest=f"{repeated}skills_dirs", help="a skills root; repeats")
    add("--plugin-dir", metavar="DIR", action="append", dest=f"{repeated}plugin_dirs", help="a plugin; repeats")
    add("--add-dir", metavar="DIR", action="append", dest=f"{repeated}added_dirs", help="work there too; repeats")
    add("--trust", action="store_true", help="trust the project for this run")
    add("--permissions", choices=get_args(Permissions), help="what tools may do without asking")
    add("--allow", metavar="RULE", action="append", dest=f"{repeated}allow", help="allow it for this run; repeats")
    add("--deny", metavar="RULE", action="append", dest=f"{repeated}deny", help="deny it in this session; repeats")
    add("--sandbox", choices=get_args(SandboxMode), help="what tools can reach at all")
    add("--sandbox-net", choices=("on", "off"), help="whether commands have a network")
    add("--continue", "-c", action="store_true", dest="latest", help="resume this directory's latest session")
    resuming = "resume the session with this id, name, branch or words of its title; alone, choose from a list"
    add("--resume", "-r", metavar="SESSION", nargs="?", help=resuming)
    add("--fork", action="store_true", help="with --continue or --resume: go on in a copy of the session")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}\nSee `{self.prog} --help`.\n")


def _main_flags(*, add_help: bool) -> argparse.ArgumentParser:
    width = None if add_help else 80  # to find the terminal's, argparse imports `shutil` and its compressors
    parser = _Parser(
        prog="evener-tui",
        usage="%(prog)s [flags] [PROMPT | COMMAND ...]",
        description="A terminal coding agent that delivers the skills you select whole, or says why not.",
        epilog=_EXAMPLES,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=width),
        allow_abbrev=False,
        add_help=add_help,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    _session_flags(parser, repeated="")
    tui = parser.add_argument_group("TUI flags")
    tui.add_argument("--detail", choices=DETAIL_LEVELS, help="how much the transcript shows")
    tui.add_argument("--theme", choices=THEMES, help="`terminal` uses your own colours")
    tui.add_argument("--no-mouse", action="store_true", help="leave the mouse to the terminal")
    tui.add_argument("--host", metavar="SSH_TARGET", help="run the session there, and the TUI here")
    tui.add_argument("--carry", action="store_true", help="with --host: bring your own skills there, for this run")
    return parser


def build_parser(*, only_run: bool = False) -> argparse.ArgumentParser:
    """`only_run` leaves out the other subcommands, so that a script's every call does not wait for them."""
    parser = _main_flags(add_help=True)
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", title="commands", prog="evener-tui")

    def command(name: str, text: str, *, json: bool = False) -> argparse.ArgumentParser:
        sub = _action(commands, name, text, allow_abbrev=False)
        if json:
            _json_flag(sub)
        _session_flags(sub, repeated="more_")
        return sub

    run = command("run", "one turn without the TUI; a tool that would need approval is denied", json=True)
    run.add_argument("prompt", nargs="?", metavar="PROMPT", help="if absent or -, stdin; else piped text is attached")
    for flag, what, text in (("skill", "NAME", "select"), ("command", "NAME", "select"), ("image", "PATH", "attach")):
        run.add_argument(f"--{flag}", metavar=what, action="append", default=[], help=f"{text} this {flag}; repeats")
    attaching = "attach this text file, or PATH:10-40 for those lines, or - for stdin; repeats"
    run.add_argument("--file", metavar="PATH", action="append", default=[], help=attaching)
    resource = "attach this resource of an MCP server; repeats"
    run.add_argument("--resource", metavar="SERVER:URI", action="append", default=[], help=resource)
    run.add_argument("--withdraw", action="store_true", help="on resuming, take back the input that keeps failing")
    run.add_argument("--require-checks", action="store_true", help="fail if a check of a skill is not met")
    run.add_argument("--detach", action="store_true", help="print its id and leave it running; its questions wait")
    for flag, text in (
        ("--result", "write what came of the run there, as JSON; - is stdout, in place of the answer"),
        ("--output-schema", "make the answer a JSON value that is valid by this JSON Schema"),
    ):
        run.add_argument(flag, metavar="FILE", help=text)
    standing = "add standing instructions, which stay with the session; repeats"
    run.add_argument("--instructions", metavar="FILE", action="append", default=[], help=standing)
    if only_run:
        return parser
    catalog = command("catalog", "the skills and commands that a session here would find", json=True)
    catalog.add_argument("--suggest", action="store_true", help="for each line of stdin, print the skill it hints at")
    check = command("check", "lint skills, commands and plugins", json=True)
    check.add_argument("paths", nargs="*", metavar="PATH", help="files or folders; by default, what a session finds")
    check.add_argument("--strict", action="store_true", help="fail on advisories too")
    evaluate = command("eval", "measure whether skills trigger, and whether they help, with the model", json=True)
    evaluate.add_argument("skills", nargs="*", metavar="SKILL", help="by default, all of yours with an evals/ folder")
    evaluate.add_argument("--runs", metavar="N", type=_positive, help="of each query (3) or task (1)")
    evaluate.add_argument("--tasks", action="store_true", help="run evals/evals.json with and without the skill")
    evaluate.add_argument("--init", action="store_true", help="have the model draft trigger queries")
    command("doctor", "check the model, the terminal, git, the sandbox and the folders", json=True)
    _session_commands(command("sessions", "list, search, rename and delete sessions", json=True))
    command("tasks", "list live and recent sessions, here and on your hosts; those that wait come first", json=True)
    diff = command("diff", "print what a session changed, as a patch for `git apply`")
    rewind = command("rewind", "take back a session's last turn: its files and its conversation")
    for each, default in ((diff, "all"), (rewind, "1")):
        each.add_argument("id", metavar="ID", type=_session_id)
        each.add_argument("--turns", metavar="N", type=_positive, help=f"the last N turns; by default {default}")
    only = rewind.add_mutually_exclusive_group()
    only.add_argument("--files", action="store_true", help="only the files")
    only.add_argument("--conversation", action="store_true", help="only the conversation")
    rewind.add_argument("--redo", action="store_true", help="reverse the last rewind")
    rewind.add_argument("--all", action="store_true", help="also the changes that may not be the agent's")
    _yes_flag(rewind)
    command("export", "print a session as Markdown").add_argument("id", metavar="ID")
    trust = command("trust", "trust the project, and confirm what it can run")
    _yes_flag(trust)
    trust.add_argument("--revoke", action="store_true", help="withdraw trust")
    trust.add_argument("--user", action="store_true", help="review your own plugins and set-up, not the project")
    adopt = command("import", "load your Claude Code set-up and this project's, where they are")
    adopt.set_defaults(subcommand="adopt")  # no Python function can be called `import`
    _yes_flag(adopt)
    adopt.add_argument("--undo", action="store_true", help="stop loading them")
    _login_commands(command("login", "log in to ChatGPT or OpenRouter"), command("logout", "forget a login's tokens"))
    _worktree_commands(command("worktree", "list, apply and remove the worktrees that --worktree made"))
    _skill_commands(command("skill", "add, update, sync, list and remove skills; draft a skill's checks"))
    _mcp_commands(command("mcp", "add, list, remove and log in to MCP servers"))
    _plugin_commands(command("plugin", "install and manage plugins"))
    for name, text in (
        ("serve", "speak AppWire for a session"),
        ("hub", "relay AppWire to all of this host's sessions"),
    ):
        command(name, text).add_argument("--stdio", action="store_true", required=True, help="on stdin and stdout")
    editors = command("acp", "speak the Agent Client Protocol to an editor, on stdin and stdout")
    _host_flag(editors, "run the sessions there")
    editors.add_argument("--carry", action="store_true", default=argparse.SUPPRESS, help="bring your own skills there")
    command("schema", "print the JSON Schema of AppWire, and of `run --result`")
    command("completion", "print a shell's completion script").add_argument("shell", choices=SHELLS)
    return parser


def _action(actions: Any, name: str, text: str, *, allow_abbrev: bool = True) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = actions.add_parser(name, help=text, description=text, allow_abbrev=allow_abbrev)
    return parser


def _yes_flag(parser: argparse.ArgumentParser, text: str = "do not ask") -> None:
    parser.add_argument("--yes", "-y", action="store_true", help=text)


def _json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _host_flag(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--host", metavar="SSH_TARGET", default=argparse.SUPPRESS, help=text)


def _session_commands(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--search", metavar="TEXT", help="look in names, branches, messages, files and commands")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    rename = _action(actions, "rename", "give a session a name")
    delete = _action(actions, "delete", "delete a session that is not live")
    for each in (rename, delete):
        each.add_argument("id", metavar="ID", type=_session_id)
    rename.add_argument("title", metavar="TITLE")
    _yes_flag(delete)


def _worktree_commands(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    parser.set_defaults(action="list", json=False)
    listing = _action(actions, "list", "list this repository's, and what each holds", allow_abbrev=False)
    apply = _action(
        actions, "apply", "merge its changes, committed or not, into the checkout's files", allow_abbrev=False
    )
    undo = _action(actions, "undo", "take its last apply back out of the checkout", allow_abbrev=False)
    remove = _action(
        actions, "remove", "remove it and its branch, unless it holds work that is nowhere else", allow_abbrev=False
    )
    _json_flag(listing)
    remove.add_argument("--discard", action="store_true", help="save such work under a ref, and remove it anyway")
    for each in (apply, undo, remove):
        each.add_argument("name", metavar="NAME")
        skipping = argparse.SUPPRESS if each is remove else "skip the preview, and do not ask"  # `remove` never asks
        _yes_flag(each, skipping)
    for each in (listing, apply, undo, remove):
        each.add_argument("--dir", metavar="DIR", default=argparse.SUPPRESS, help="the checkout")
        _host_flag(each, "the host that has it")


def _login_commands(login: argparse.ArgumentParser, logout: argparse.ArgumentParser) -> None:
    providers = ("chatgpt", "openrouter")
    login.add_argument("provider", choices=providers, help="no browser is needed on this machine")
    logout.add_argument("provider", choices=providers, nargs="?", help="by default, all")
    for each in (login, logout):
        _host_flag(each, "the host that keeps them")
    which = login.add_mutually_exclusive_group()
    which.add_argument("--new", action="store_true", help="add another ChatGPT account")
    which.add_argument("--account", metavar="TEXT", help="the saved ChatGPT account whose label has this text")


def _skill_commands(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    parser.set_defaults(source="", keep_files=False)
    add = _action(actions, "add", "show the skills in a repository or folder, ask, and copy them into the project")
    update = _action(actions, "update", "show what is new in one added skill, or in all, and ask")
    sync = _action(actions, "sync", "restore exactly what skills.lock records")
    remove = _action(actions, "remove", "remove an added skill, unless it was changed here")
    listing = _action(actions, "list", "list the added skills, with their sources and whether they were changed here")
    source = "owner/repo, a git URL, a link to a folder in one, or a path; #REF picks a branch, tag or commit"
    add.add_argument("source", metavar="SOURCE", help=source)
    add.add_argument("--skill", metavar="NAME", action="append", default=[], dest="names", help="only this; repeats")
    for each, how_many in ((update, "*"), (sync, "*"), (remove, "+")):
        each.add_argument("names", metavar="NAME", nargs=how_many, default=[])
    remove.add_argument("--keep-files", action="store_true", help="only take it out of the lock, to make it your own")
    _json_flag(listing)
    for each in (add, update, sync, remove):
        asks = each in (add, update)
        _yes_flag(each, "do not ask" if asks else argparse.SUPPRESS)
    for each in (add, update, sync, remove, listing):
        each.add_argument("--user", action="store_true", help="your own skills, not the project's")
        each.add_argument("--dir", metavar="DIR", default=argparse.SUPPRESS, help="the working directory")
        _host_flag(each, "do it there")
    draft = _action(actions, "draft-checks", "have the model draft checks of whether the skill is followed")
    draft.add_argument("name", metavar="NAME")
    _yes_flag(draft)
    _session_flags(draft, repeated="more_")


def _mcp_commands(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = _action(actions, "add", "add a server of your own: NAME -- COMMAND..., or NAME --url URL")
    listing = _action(actions, "list", "start each server that a session here would have, and show its state")
    remove = _action(actions, "remove", "remove a server of your own")
    login = _action(actions, "login", "log in to a server; no browser is needed on this machine")
    logout = _action(actions, "logout", "forget a server's tokens")
    for each in (add, remove, login, logout):
        each.add_argument("name", metavar="NAME")
    _json_flag(listing)
    add.usage = "%(prog)s NAME [--env NAME=VALUE] -- COMMAND [ARGUMENT ...]\n       %(prog)s NAME --url URL [flags]"
    add.add_argument("--env", "-e", metavar="NAME=VALUE", action="append", default=[], help="for the command; repeats")
    add.add_argument("--url", help="the address of a remote server")
    header = "sent to that address; repeats. In single quotes, ${VARIABLE} keeps a key out of the file"
    add.add_argument("--header", "-H", metavar="'NAME: VALUE'", action="append", default=[], help=header)
    # The address or command, as Claude Code takes it. With "*", argparse would not find it after a flag.
    add.add_argument("words", nargs="+", default=[], help=argparse.SUPPRESS).required = False
    add.add_argument("--transport", "-t", choices=("stdio", "http", "sse"), help="needed only for an older SSE server")
    add.add_argument("--scope", "-s", choices=("user",), help=argparse.SUPPRESS)
    add.add_argument("--client-id", metavar="ID", help="of an OAuth client that you registered yourself")
    add.add_argument("--callback-port", metavar="PORT", type=_positive, help="of that client's redirect")


def _server_command(words: list[str]) -> tuple[list[str], list[str]]:
    """What follows `--` in `mcp add` is another program's, and argparse would drop a second `--` from it."""
    ours = list(takewhile("--".__ne__, words))
    return (ours, words[len(ours) + 1 :]) if ("mcp", "add") in pairwise(ours) else (words, [])


def _plugin_commands(parser: argparse.ArgumentParser) -> None:
    def action(parent: Any, name: str, text: str, argument: str = "", *, optional: bool = False) -> Any:
        sub = _action(parent, name, text)
        if argument:
            sub.add_argument("target", metavar=argument, nargs="?" if optional else None)
        return sub

    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    install = action(actions, "install", "show what a plugin can run, ask, and install it", "NAME@MARKET")
    upgrade = action(actions, "upgrade", "upgrade one plugin, or all", "NAME", optional=True)
    for asking in (install, upgrade):
        _yes_flag(asking)
    for name in ("remove", "enable", "disable"):
        action(actions, name, f"{name} an installed plugin", "NAME")
    listings = [action(actions, "list", "list installed plugins")]
    listings.append(action(actions, "search", "find plugins in all marketplaces, by name, description or keyword"))
    listings[-1].add_argument("text", nargs="+", metavar="TEXT")
    markets = action(actions, "marketplace", "manage marketplaces").add_subparsers(
        dest="market_action", metavar="ACTION", required=True
    )
    action(markets, "add", "add one from a path, a git URL or owner/repo", "SOURCE")
    listings.append(action(markets, "list", "list marketplaces"))
    listings.append(action(markets, "browse", "list the plugins of one, or of all", "NAME", optional=True))
    action(markets, "refresh", "fetch one again, or all", "NAME", optional=True)
    action(markets, "remove", "forget one; its installed plugins stay", "NAME")
    for listing in listings:
        _json_flag(listing)


class CommandLine(argparse.Namespace):
    @cached_property
    def options(self) -> Options:
        """Made when it is asked for, which the TUI does after its first frame."""
        from evener_tui.config.options import Options

        return Options(**self.option_values)


def _is_prompt(word: str, built: Callable[[], argparse.ArgumentParser]) -> bool:
    """Whether the first word that is no flag is a message. One that is nearly a subcommand is wrong usage."""
    if not word.replace("-", "").isalpha():
        return True
    parser = built()
    commands = next(each.choices for each in parser._actions if each.dest == "subcommand") or ()
    if word in commands:
        return False
    from difflib import get_close_matches

    flags = ("help", "version", "resume", "continue")  # commands, in other programs
    known = {name: name for name in commands} | {name: f"--{name}" for name in flags}
    shuffled = [name for name in known if sorted(name) == sorted(word.lower())]
    if near := shuffled or get_close_matches(word.lower(), known, n=1, cutoff=0.75):
        sending = f"To send the word as a message: evener-tui -- {word}"
        parser.error(f"`{word}` is not a command. Did you mean `evener-tui {known[near[0]]}`? {sending}")
    return True


def _with_prompt(words: list[str]) -> CommandLine:
    parser = _main_flags(add_help=False)
    parser.add_argument("prompt", nargs="?")
    arguments, others = parser.parse_known_args(words, CommandLine(subcommand=None))
    if {"-h", "--help"} & set(others):
        build_parser().parse_args(["--help"])
    if others := [each for each in others if each != "--"]:
        parser.error(f"unrecognized arguments: {' '.join(others)}. A prompt of several words needs quotes.")
    arguments.prompt = os.fsencode(arguments.prompt or "").decode(errors="replace").strip()
    return arguments


def parse(argv: list[str] | None) -> CommandLine:
    words = sys.argv[1:] if argv is None else argv
    parser = _main_flags(add_help=False)  # all that the TUI needs, and far quicker to build than the subcommands
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    arguments, unknown = parser.parse_known_args(words, CommandLine(subcommand=None, prompt=None))
    built = cache(partial(build_parser, only_run=arguments.rest[:1] == ["run"] and not unknown))
    if arguments.rest and not unknown and _is_prompt(arguments.rest[0], built):
        arguments = _with_prompt(words)
    elif arguments.rest or unknown:
        ours, theirs = _server_command(words)
        arguments = built().parse_args(ours, CommandLine(server_command=theirs))
    given = vars(arguments)
    if given.get("latest") and "resume" in given:
        parser.error("--continue and --resume exclude each other")
    takes_host = ("acp", "login", "logout", "worktree", "skill")
    misplaced_host = arguments.host and (
        arguments.subcommand not in takes_host or given.get("action") == "draft-checks"
    )
    if arguments.subcommand and (misplaced_host or arguments.detail or arguments.theme or arguments.no_mouse):
        parser.error("--host, --detail, --theme and --no-mouse are for the TUI only")
    if arguments.carry and not (arguments.host and arguments.subcommand in (None, "acp")):
        parser.error("--carry is for the TUI and `acp`, with --host")
    if given.get("suggest") and given.get("json"):
        parser.error("--suggest and --json exclude each other")
    arguments.lists_sessions = given.get("resume", "") is None
    if given.get("resume") == "" or (arguments.lists_sessions and arguments.subcommand):
        parser.error("--resume needs a session's id or name; `evener-tui sessions` lists them")
    if "worktree" in given and ("resume" in given or arguments.subcommand not in (None, "run")):
        parser.error("--worktree is for the TUI and `run`, and --resume returns to a session's worktree without it")
    if "fork" in given and not (given.get("latest") or "resume" in given):
        parser.error("--fork needs --continue or --resume")

    def path(name: str) -> str:
        """With --host, a path is the host's to resolve."""
        try:
            return name if arguments.host else os.path.abspath(os.path.expanduser(name))
        except FileNotFoundError:
            raise Problem("The current folder has been deleted. Go to another, or to its new copy, with cd.") from None

    def folders(name: str) -> tuple[str, ...]:
        return tuple(map(path, given.get(name, []) + given.get(f"more_{name}", [])))

    arguments.cwd = path(given.get("dir", "."))
    arguments.ref = "" if given.get("latest") else given.get("resume")  # None: a new session
    arguments.fork, arguments.moved = "fork" in given, "dir" in given
    arguments.option_values = dict(  # noqa: C408
        model=given.get("model") or os.environ.get("EVENER_MODEL") or None,
        base_url=given.get("base_url"),
        context_window=given.get("context_window"),
        effort=given.get("effort"),
        max_cost=given.get("max_cost"),
        max_steps=given.get("max_steps"),
        skills_dirs=folders("skills_dirs"),
        plugin_dirs=folders("plugin_dirs"),
        added_dirs=folders("added_dirs"),
        allow=(*given.get("allow", ()), *given.get("more_allow", ())),
        deny=(*given.get("deny", ()), *given.get("more_deny", ())),
        worktree=given.get("worktree"),
        trust=given.get("trust", False),
        permissions=given.get("permissions"),
        sandbox=given.get("sandbox"),
        sandbox_net=given["sandbox_net"] == "on" if "sandbox_net" in given else None,
    )
    return arguments
