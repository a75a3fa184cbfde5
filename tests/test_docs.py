"""The examples in the README and the docs run, page by page."""

import re
import shlex
from pathlib import Path

import click
import pandas as pd
import pytest

import lecam
from lecam.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples(page)), page.name, "exec"), {"__name__": "example"})


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [shlex.split(line, comments=True)[1:] for line in "".join(blocks).splitlines() if line.startswith("lecam ")]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_parse_and_those_on_tables_run(page, rows, degrade, lecam_command):
    rows(400, 0).rename(columns={"y": "species"}).to_csv("good.csv", index=False)
    for seed, name in enumerate(["poor.csv", "new_rows.csv", "later.csv"], 1):
        table = degrade(rows(400, seed), seed).drop(columns="y")
        table.assign(day=pd.date_range("2026-03-01", periods=4).repeat(100)).to_csv(name, index=False)
    for arguments in commands(page):
        command, rest = main, arguments
        while isinstance(command, click.Group):
            command, rest = command.get_command(click.Context(command), rest[0]), rest[1:]
        command.make_parser(click.Context(command)).parse_args(list(rest))
        if len(rest) > 1 and all(Path(name).exists() for name in rest[:2]):
            lecam_command(*arguments)


def test_the_api_page_names_everything():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in lecam.__all__ if f"lecam.{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(
        r"\]\((?!http|#)([^)#]+)", re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
