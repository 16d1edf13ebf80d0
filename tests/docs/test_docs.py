"""The manual keeps up with the tree."""

import re

from support import ROOT

CODE = (".c", ".h", ".cpp", ".py")


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", readme)) == pages


def test_every_variable_is_documented():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*") if path.suffix in CODE)
    manual = (ROOT / "docs" / "recording.md").read_text()
    assert {
        name for name in re.findall(r'"(RINGSIDE_\w+)"', sources) if name not in manual
    } == set()
