import json

import pytest

from coevo.cli.main import main


@pytest.fixture
def coevo(tmp_path, monkeypatch, capsys):
    """Run a command in the folder of the `db` fixture. Gives its output, or its errors if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        assert not (status and out)
        return err if status else json.loads(out) if "--json" in line else out

    return run
