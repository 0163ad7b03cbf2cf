import os
import random

from evener_tui.system.paths import real_names


def test_many_paths_lead_where_each_does_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "file").touch()
    for name, target in {"in": "a/b", "a/up": "..", "a/b/far": tmp_path / "in", "broken": "gone/x", "top": "/"}.items():
        (tmp_path / name).symlink_to(target)
    chance, names = random.Random(0), ("a", "b", "file", "in", "up", "far", "broken", "top", "gone", "..", ".", "")
    paths = ["/".join([chance.choice([str(tmp_path), "a"]), *chance.choices(names, k=n % 6)]) for n in range(2000)]
    paths += ["/", "/a" * 2000]
    assert real_names(paths) == [os.path.realpath(path) for path in paths]
