"""Collecting what is wrong with a source, and what to change."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from evener_tui.extensions.frontmatter import FrontmatterError, Markdown
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.system.files import Unreadable, decode_text, read_bytes

Reader = Callable[[Path], bytes]  # for a project's file: as `read_bytes`, but it may refuse a link

ADVISORY = frozenset(
    {
        "missing_frontmatter_delimiter",
        "unquoted_description",
        "allowed_tools_not_enforced",
        "unsupported_control",
        "name_normalized",
        "filename_case",
        "command_shadowed",
        "unknown_tool",
        "not_discovered",
    }
)
# Findings about files that load, which an earlier release's `check` passed. They fail no check.
SUGGESTIONS = frozenset(
    {
        "component_not_loaded",
        "not_acted_on",
        "stray_placeholder",
        "vague_description",
        "similar_description",
        "missing_file",
    }
)


class NotAgreed(Unreadable):
    """A link or an import leads to a file that waits for the user's review."""


class Findings(Struct):
    """The diagnostics of one file or folder."""

    source: Path | str
    name: str | None = None
    items: list[Diagnostic] = []

    def add(
        self,
        category: str,
        message: str,
        fix: str,
        *,
        field: str | None = None,
        line: int | None = None,
        other_source: str | None = None,
        advisory: bool = False,
    ) -> None:
        suggestion = category in SUGGESTIONS
        advisory = advisory or suggestion or category in ADVISORY
        self.items.append(
            Diagnostic(
                category, advisory, message, str(self.source), fix, self.name, field, line, other_source, suggestion
            )
        )

    @property
    def problems(self) -> list[Diagnostic]:
        return [item for item in self.items if not item.advisory]

    def unreadable(self, error: OSError | Unreadable) -> None:
        if isinstance(error, Unreadable):
            cause, _, fix = error.cause.rpartition("; ") if "; " in error.cause else (error.cause, "", "correct it")
            category = "unconfirmed_link" if isinstance(error, NotAgreed) else "unreadable_source"
            self.add(category, f"The file {cause}.", f"{fix[0].upper()}{fix[1:]}.", line=error.line)
        elif isinstance(error, FileNotFoundError):
            fix = "Restore it, or remove the link or setting that names it."
            self.add("unreadable_source", "It does not exist, or is a broken link.", fix)
        else:
            self.add(
                "unreadable_source",
                f"It cannot be read: {error.strerror}.",
                "Check its permissions and links.",
            )

    def read(self, parse: Callable[[str], Markdown], read: Reader = read_bytes) -> tuple[bytes, Markdown | None]:
        """The source's bytes, and their meaning unless a diagnostic says why they have none."""
        data = b""
        try:
            data = read(Path(self.source))
            return data, parse(decode_text(data))
        except (FileNotFoundError, Unreadable) as error:
            self.unreadable(error)
        except FrontmatterError as error:
            self.add("invalid_frontmatter", error.message, error.fix, line=error.line)
        return data, None

    def note_compatibility(self, markdown: Markdown, unsupported: tuple[str, ...]) -> None:
        """Reports what was repaired, and what is kept but not acted on."""
        fields = markdown.fields
        if markdown.missing_delimiter:
            message = "The frontmatter has no opening `---`; it was read as if it had."
            self.add("missing_frontmatter_delimiter", message, "Add `---` as the first line.", line=1)
        if markdown.unquoted_description:
            message = "The description holds `: ` without quotes; it was read as text."
            line = fields["description"].line
            self.add("unquoted_description", message, "Quote it.", field="description", line=line)
        if tools := fields.get("allowed-tools"):
            message = "`allowed-tools` is not enforced: it neither grants nor restricts tools."
            fix = "Use --permissions or --sandbox to limit tools."
            self.add("allowed_tools_not_enforced", message, fix, field="allowed-tools", line=tools.line)
        for key in unsupported:
            if key in fields:
                fix = "Remove it unless another agent needs it."
                self.add("unsupported_control", f"`{key}` is not acted on.", fix, field=key, line=fields[key].line)
