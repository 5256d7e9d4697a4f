"""A command that cannot be undone asks on a terminal, and takes `--yes`."""

import io
import sys

import pytest

from coordinator.cli.app import run_command

# The release ran these without asking, so away from a terminal they still run.
RELEASED = ["match settle m", "remove b p", "correct b p --score 1", "profile delete b p"]
RELEASED += ["key revoke k --file keys.json", "ledger move keys.json"]
STRICT = ["match cancel m", "contest cancel 7", "contest disqualify 7 1 --reason bot", "match delete m"]
STRICT += ["erase b p", "board update b --window-retention-s 9999", "board update b --round-times"]


class Stream(io.StringIO):
    def __init__(self, text="", *, is_terminal):
        super().__init__(text)
        self.isatty = lambda: is_terminal


@pytest.fixture
def outcome(monkeypatch, tmp_path, capsys, dev):
    """Nothing that a command names exists, so one that goes ahead fails for that reason."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "keys.json").write_text('{"keys": []}')
    monkeypatch.setenv("SHARDBOARD_ADDRESS", dev.address)
    monkeypatch.setenv("SHARDBOARD_LEDGER_URL", "sqlite:///unused.db")

    def run(line, stdin, *, stderr_is_terminal=True):
        monkeypatch.setattr(sys, "argv", ["shardboard", *line.replace(" b ", " absent ").split()])
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stderr", stderr := Stream(is_terminal=stderr_is_terminal))
        status, said = run_command(), stderr.getvalue() + capsys.readouterr().out
        if "nothing was changed" in said or status == 2:
            return "needs --yes" if "needs --yes" in said else "stopped" if status == 1 else said
        return "asked, and went ahead" if "[y/N]" in said else "went ahead"

    return run


@pytest.mark.parametrize("line", RELEASED + STRICT)
def test_it_asks_on_a_terminal_unless_it_has_yes(outcome, line):
    assert outcome(line, Stream("n\n", is_terminal=True)) == "stopped"
    assert outcome(line, Stream("y\n", is_terminal=True)) == "asked, and went ahead"
    assert outcome(f"{line} --yes", Stream(is_terminal=True)) == "went ahead"
    assert outcome(line, Stream(is_terminal=False)) == ("went ahead" if line in RELEASED else "needs --yes")


def test_a_released_command_goes_ahead_if_its_question_could_not_be_seen_or_answered(outcome):
    assert outcome("match settle m", None) == "went ahead"
    assert outcome("match settle m", Stream(is_terminal=True), stderr_is_terminal=False) == "went ahead"
