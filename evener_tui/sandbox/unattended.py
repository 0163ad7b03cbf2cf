"""Variables that keep a command from waiting for a person, and from acting as if one had answered."""

import shlex

_NO_EDITOR = "echo 'There is no editor. Give the text by a flag or in a file, or set EDITOR to a script.' >&2; exit 1"
_NO_GIT_EDITOR = """case $1 in
*/git-rebase-todo) echo "There is no editor. Change the list with GIT_SEQUENCE_EDITOR=\\"sed -i '2s/pick/fixup/'\\", \
or accept it with GIT_SEQUENCE_EDITOR=true." >&2; exit 1;;
*/COMMIT_EDITMSG|*/MERGE_MSG) echo 'There is no editor, so the message is not edited. Give one with -m or -F.' >&2;;
*) echo 'There is no editor. Give the text by a flag or in a file, or set GIT_EDITOR to a script.' >&2; exit 1;;
esac"""

UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    # A prepared message is accepted, or `git rebase --continue` would fail.
    "GIT_EDITOR": shlex.join(["sh", "-c", _NO_GIT_EDITOR, "editor"]),
    **dict.fromkeys(("EDITOR", "VISUAL"), shlex.join(["sh", "-c", _NO_EDITOR, "editor"])),
}
