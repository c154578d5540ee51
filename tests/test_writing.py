from pathlib import Path

import pytest

from hazardformer.common.writing import publish, staging


def write(folder, files):
    with staging(folder) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)
        publish(draft, folder)


@pytest.mark.parametrize("failing_move", range(6))
def test_an_interruption_at_any_move_restores_the_earlier_output(
    failing_move, tmp_path, monkeypatch
):
    write(tmp_path, {"a": "old", "b": "old"})
    before, moves, move = (
        {p: p.read_text() for p in tmp_path.iterdir()},
        iter(range(99)),
        Path.replace,
    )

    def interrupted(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return move(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"a": "new", "c": "new"})
    assert {p: p.read_text() for p in tmp_path.iterdir()} == before
