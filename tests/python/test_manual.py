"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_is_in_the_readme():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


# The tutorial has a test of its own.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name != "tutorial.md"],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    """A page's examples are one script. What a comment says that a line prints, it prints."""
    script = "\n".join(examples(page))
    (tmp_path / "example.py").write_text(script)
    environment = os.environ | {"JAX_PLATFORMS": "ulpine", "ULPINE_DEVICES": "4"}
    run = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    promised = re.findall(r"^print\(.*\)  # (.*)$", script, re.MULTILINE)
    assert [line for line in promised if line not in run.stdout] == []
