"""What the command line prints is safe to show, and it starts from any folder."""

import json
import subprocess

from evener_tui.cli.main import main
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.tui import model_flags

ANSWER = "a\x1b[2Jb\x9b2Jc\x7f\u2028\u202eé\n\tmake"


def test_json_escapes_and_an_export_marks_what_a_terminal_would_obey(project, capsys):
    with ModelStub(lambda _: Reply(ANSWER)) as stub:
        assert main(["run", "--dir", str(project), *model_flags(stub), "--json", ANSWER]) == 0
    lines = capsys.readouterr().out.removesuffix("\n").split("\n")
    assert all(line.isprintable() for line in lines)
    assert any(json.dumps(ANSWER) in json.dumps(json.loads(line)) for line in lines)
    assert main(["export", json.loads(lines[0])["session_id"]]) == 0
    assert "## Agent\n\na␛[2Jb\ufffd2Jc\ufffd\ufffd\ufffdé\n\tmake" in capsys.readouterr().out


def test_a_start_in_a_deleted_folder_says_so_and_dir_gets_past_it(project, tmp_path):
    def started(*arguments):
        script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@"'
        command = ["sh", "-c", script, "sh", *PROGRAM, *arguments]
        return subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    failed = started()
    assert (failed.returncode, "The current folder has been deleted." in failed.stderr) == (1, True)
    with ModelStub() as stub:
        assert started("run", "--dir", str(project), *model_flags(stub), "go").returncode == 0
