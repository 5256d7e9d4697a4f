"""Finds the examples in a Markdown page, and the commands in an example."""

import re
import shlex
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

SHELLS = ("sh", "bash", "shell", "console")
PYTHONS = ("python", "py")

_FENCED = re.compile(
    r"^(?P<marker> *<!-- not run\b.*-->\n+)?(?P<fence> *(?:`{3,}|~{3,})) *(?P<language>\w*).*\n"
    r"(?P<code>(?:.*\n)*?)(?P=fence) *$",
    re.MULTILINE,
)
_TYPED = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"<<-? *['\"]?(\w+)['\"]?(.*\n)(?:.*\n)*?\s*\1$", re.MULTILINE)
# A command starts a line or follows an operator, and may have variables or a folder before its name.
_COMMAND = re.compile(
    r"(?:^|[;&|({]|\b(?:do|then|else|time) )[ \t]*(?:\w+=\S* +)*(?:[\w./]*/)?(shardboard(?:-bench)? .*)",
    re.MULTILINE,
)


class Block(NamedTuple):
    page: Path
    line: int
    """That of the opening fence."""
    language: str
    code: str
    opted_out: bool
    output: str
    """What a console block shows its commands to print."""

    @property
    def place(self):
        return f"{self.page}:{self.line}"

    @property
    def runs(self):
        return self.language in (*SHELLS, *PYTHONS) and not self.opted_out


def blocks_of(page):
    text, blocks = page.read_text(), []
    for found in _FENCED.finditer(text):
        language, code, output = found["language"], dedent(found["code"]), ""
        if language == "console":  # The lines with no prompt are output.
            code, output = "".join(_TYPED.findall(code)), _TYPED.sub("", code)
        line = text.count("\n", 0, found.start("fence")) + 1
        blocks.append(Block(page, line, language, code, bool(found["marker"]), output))
    return blocks


def commands_in(script):
    """The words of each `shardboard` and `shardboard-bench` command."""
    script, at = _HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", " "), 0
    while found := _COMMAND.search(script, at):
        lexer = shlex.shlex(re.sub(r" \d>", " >", found[1]), posix=True, punctuation_chars=True)
        lexer.whitespace_split, words = True, []
        for word in lexer:
            if word and not word.strip(lexer.punctuation_chars):
                break
            words.append(word)
        yield words
        at = found.start(1) + 1
