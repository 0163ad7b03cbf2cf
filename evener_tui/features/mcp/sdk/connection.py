"""One connection to a server, in either generation of the protocol. Whatever goes wrong is a `ServerError`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client import oauth
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from evener_tui import __version__
from evener_tui.config.secrets import hide
from evener_tui.features.mcp import values
from evener_tui.features.mcp.launch import ServerLaunch, host_of
from evener_tui.features.mcp.names import real_names
from evener_tui.features.mcp.sdk import content, screening
from evener_tui.features.mcp.sdk.http import Http
from evener_tui.features.mcp.sdk.oauth import login_problem
from evener_tui.features.mcp.sdk.stdio import stdio
from evener_tui.features.mcp.values import LISTING_LIMIT, Content, Progress, ServerError, ServerFault, ServerListing
from evener_tui.protocol.document import without_markers
from evener_tui.providers.transport.connection import TRANSPORT_ERRORS
from evener_tui.text import one_line, printable

T = TypeVar("T")
Note = Callable[[str], object]

_NO_REASON = "Server returned an error response"  # the SDK's words for any HTTP status
_RELIST_SECONDS = 1.0  # between two listings, however often the server says that they changed
_OPTIONAL_LISTING_SECONDS = 10.0
_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)


@asynccontextmanager
async def connected(
    name: str, launch: ServerLaunch, stderr: Callable[[bytes], None], elicit: values.Elicit
) -> AsyncIterator[ServerConnection]:
    """A program is greeted in the older way first: some older ones exit or fall silent on any other first message."""
    modes = {"stdio": ("legacy", "auto"), "sse": ("legacy",), "http": ("auto",)}[launch.definition.transport]
    for mode in modes:
        connection, was_open = ServerConnection(name, launch, mode, stderr, elicit), False
        try:
            with connection.translating():
                async with connection.client:
                    was_open = True
                    yield connection
                    return
        except ServerError as error:
            if was_open or isinstance(error, ServerFault) or mode == modes[-1]:
                raise


class ServerConnection:
    def __init__(
        self,
        name: str,
        launch: ServerLaunch,
        mode: str,
        stderr: Callable[[bytes], None],
        elicit: values.Elicit,
    ) -> None:
        self._name, self._url, self._elicit = name, launch.definition.url, elicit
        self._fault: ServerFault | None = None
        self._stale = asyncio.Event()
        self._left_out: list[str] = []  # of the listing under way
        self._listed_tools: set[str] = set()
        self._http = None if launch.definition.transport == "stdio" else Http(launch.definition, self._broke)
        self.client = Client(
            self._http.streams() if self._http else stdio(launch, stderr, self._broke),
            client_info=types.Implementation(name="evener-tui", version=__version__),
            mode=mode,
            message_handler=self._hear,
            elicitation_callback=self._answer,
            validate_tool_results=False,  # the call has had its effect, so the model must hear of it
            middleware=[self._screen],
            cache=None,  # a resource is read when its input is claimed, as a file is
        )

    async def call(self, tool: str, arguments: dict[str, Any], heard: Progress) -> Content:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            done = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            heard(f"{done} · {message}" if message else done)

        with self.translating():
            result = await self.client.call_tool(tool, arguments, progress_callback=report)
        return await asyncio.to_thread(content.of_result, result)

    async def prompt(self, name: str, arguments: dict[str, str]) -> Content:
        with self.translating():
            return content.of_prompt(await self.client.get_prompt(name, arguments))

    async def resource(self, uri: str) -> Content:
        with self.translating():
            return content.of_resource(await self.client.read_resource(uri))

    async def listing(self, note: Note) -> ServerListing:
        """A server whose prompts or resources cannot be listed still has its tools."""
        client, has = self.client, self.client.server_capabilities
        self._left_out, self._listed_tools = [], set()
        with self.translating():
            tools = await _every(client.list_tools, "tools", note) if has.tools else []
        if len(tools) < LISTING_LIMIT:  # the SDK itself drops these
            dropped = sorted(self._listed_tools - {each.name for each in tools})
            self._left_out += [f"{one_line(hide(name), 100)} (its x-mcp-header is wrong)" for name in dropped]
        prompts = await self._optional(client.list_prompts, "prompts", note) if has.prompts else []
        resources = await self._optional(client.list_resources, "resources", note) if has.resources else []
        forms = (
            await self._optional(client.list_resource_templates, "resource_templates", note) if has.resources else []
        )
        if any(hide(each.uri) != each.uri for each in resources):
            note("Its resources that have a key in their URI are not offered.")
        return await asyncio.to_thread(self._converted, tools, prompts, [*resources, *forms])

    async def new_listings(self, note: Note) -> AsyncIterator[ServerListing]:
        """One for each change that the server tells of. Raises `ServerFault` when the server ends."""
        listening = asyncio.create_task(self._listen())
        try:
            while await self._stale.wait():
                if self._fault:
                    raise self._fault
                self._stale.clear()
                yield await self.listing(note)
                await asyncio.sleep(_RELIST_SECONDS)
        finally:
            listening.cancel()

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise self._translated(cause) from None

    def _translated(self, error: BaseException) -> BaseException:
        match error:
            case ServerError():
                return error
            case oauth.AuthorizationRequiredError():
                return values.NeedsLogin(error.challenge, for_more_scopes=error.reason == "insufficient_scope")
            case oauth.OAuthError():
                return ServerFault(f"Its login cannot be used. {login_problem(error)}")
            case SessionNotFoundError():
                return values.SessionExpired("It has forgotten this connection.")
            case ConnectionClosedError() if error.__cause__ and not self._fault:
                return self._translated(error.__cause__)
            case ConnectionClosedError() | anyio.BrokenResourceError() | anyio.ClosedResourceError():
                return self._fault or ServerFault("The connection to it ended.")
            case MCPError():
                refusal, said = self._http.refusal if self._http else "", _message_of(error)
                return ServerError(" ".join(filter(None, [refusal, said.removesuffix(_NO_REASON)])) or said)
            case ValidationError():
                first = error.errors()[0]
                return ServerError(f"Its answer is not valid MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}.")
            case httpx2.HTTPStatusError():
                return ServerFault(f"{host_of(self._url)} answered HTTP {error.response.status_code}.")
            case _ if self._http and isinstance(error, TRANSPORT_ERRORS):
                why = one_line(str(error).replace(self._url, "its address"), 200).rstrip(".") or type(error).__name__
                return ServerFault(f"The connection to {host_of(self._url)} failed: {why}.")
            case RuntimeError():  # the SDK's word for a server that breaks the protocol
                return ServerFault(one_line(str(error), 300))
        return error

    async def _screen(self, message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """Sees each answer before the SDK checks it."""
        answer = await send(message)
        if message.method in screening.LISTS:
            version = self.client.protocol_version
            answer, left_out = await asyncio.to_thread(screening.screened, message.method, version, answer)
            self._left_out += left_out
        if message.method == "tools/list" and isinstance(tools := answer.get("tools"), list):
            self._listed_tools.update(str(each.get("name")) for each in tools if isinstance(each, dict))
        return answer

    def _broke(self, fault: ServerFault) -> None:
        self._fault = fault
        self._stale.set()

    async def _hear(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._stale.set()

    async def _listen(self) -> None:
        """The newer protocol tells of changes only on request."""
        has = self.client.server_capabilities
        tools, prompts, resources = (
            bool(each and each.list_changed) for each in (has.tools, has.prompts, has.resources)
        )
        if self.client.protocol_version in MODERN_PROTOCOL_VERSIONS and (tools or prompts or resources):
            with suppress(Exception):  # the next request finds out what is wrong
                async with self.client.listen(
                    tools_list_changed=tools, prompts_list_changed=prompts, resources_list_changed=resources
                ) as changes:
                    async for _ in changes:
                        self._stale.set()

    async def _answer(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        is_form = isinstance(params, types.ElicitRequestFormParams)
        schema, url = (getattr(params, "requested_schema", {}), "") if is_form else ({}, getattr(params, "url", ""))
        elicited = await self._elicit(
            values.Elicitation(hide(params.message), self._without_secrets(schema), hide(url))
        )
        return types.ElicitResult.model_validate({"action": elicited.action, "content": elicited.values})

    async def _optional(self, list_page: Callable[..., Awaitable[Any]], what: str, note: Note) -> list[Any]:
        try:
            async with asyncio.timeout(_OPTIONAL_LISTING_SECONDS):
                with self.translating(), _ignoring_unknown_method():
                    return await _every(list_page, what, note)
        except ServerFault:
            raise
        except (ServerError, TimeoutError) as error:
            note(f"Its {what.replace('_', ' ')} could not be listed. {error}")
        return []

    def _without_secrets(self, schema: dict[str, Any]) -> dict[str, Any]:
        hidden: dict[str, Any] = json.loads(hide(json.dumps(schema)))
        return hidden

    def _converted(self, tools: list[types.Tool], prompts: list[types.Prompt], resources: list[Any]) -> ServerListing:
        server = self._name

        def plain(text: str | None) -> str:
            return without_markers(printable(hide(text or ""))).strip()

        tool_names, prompt_names = (real_names(server, (each.name for each in some)) for some in (tools, prompts))
        served_tools = {
            each.name: values.ServedTool(
                server,
                each.name,
                tool_names[each.name],
                plain(each.description),
                self._without_secrets(each.input_schema),
            )
            for each in tools
        }
        served_prompts = {
            each.name: values.ServedPrompt(
                server,
                each.name,
                prompt_names[each.name],
                one_line(plain(each.description or each.title), 300),
                tuple(values.PromptArgument(one.name, bool(one.required)) for one in each.arguments or ()),
            )
            for each in prompts
        }
        found = {getattr(each, "uri", None) or each.uri_template: each.title or each.name for each in resources}
        return ServerListing(
            tuple(sorted(served_tools.values(), key=lambda each: each.name)),  # so that prompt caches hit
            tuple(served_prompts.values()),
            tuple(
                values.ServedResource(uri, one_line(plain(title), 200))
                for uri, title in found.items()
                if hide(uri) == uri
            ),
            plain(self.client.instructions),
            tuple(self._left_out),
        )


@contextmanager
def _ignoring_unknown_method() -> Iterator[None]:
    """Many servers that have resources do not know the method that lists templates."""
    try:
        yield
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise


async def _every(list_page: Callable[..., Awaitable[Any]], what: str, note: Note) -> list[Any]:
    found: list[Any] = []
    cursors: list[str | None] = [None]
    while len(found) <= LISTING_LIMIT:
        page = await list_page(cursor=cursors[-1])
        found += getattr(page, what)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    if len(found) > LISTING_LIMIT:
        note(f"Only the first {LISTING_LIMIT:,} of its {what.replace('_', ' ')} are used.")
    return found[:LISTING_LIMIT]


def _message_of(error: MCPError) -> str:
    """A server that wants the user to visit an address first says where in the error's data."""
    if error.message.startswith("Failed to parse"):  # the rest quotes pieces of the answer, and so perhaps of a key
        return "Its answer is not valid MCP."
    visits = error.data.get("elicitations") if isinstance(error.data, dict) else None
    wanted = [each for each in visits if isinstance(each, dict)] if isinstance(visits, list) else []
    return "\n".join(
        [error.message, *(f"{each.get('message', '')} The user must open {each.get('url')}" for each in wanted)]
    )
