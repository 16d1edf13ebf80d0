"""Checks that each folder under src/ includes only what docs/architecture.md allows it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROW = re.compile(r"^\| `src/(\w+)/` \|.*\|([^|]*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')


def allowed_uses() -> dict[str, set[str]]:
    rows = ROW.findall((ROOT / "docs" / "architecture.md").read_text())
    return {folder: {folder, *re.findall(r"`(\w+)`", uses)} for folder, uses in rows}


def faults(path: Path, allowed: dict[str, set[str]]) -> Iterator[str]:
    name = path.relative_to(ROOT)
    folder = name.parts[1]
    if folder not in allowed:
        yield f"{name}: docs/architecture.md has no row for src/{folder}/"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if match and match[1] in {"..", *allowed} - allowed[folder]:
            yield f"{name}:{number}: src/{folder}/ may not include from {match[1]}/"


def main() -> int:
    allowed = allowed_uses()
    paths = [
        path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".h", ".cpp", ".hpp")
    ]
    found = [fault for path in sorted(paths) for fault in faults(path, allowed)]
    sys.stderr.writelines(f"{fault}\n" for fault in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
