"""Copies the licences of the crates that a release is built from. Usage: licences.py TARGET FOLDER"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|^(ofl|ufl)|^hack-regular\.txt", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main(target: str, folder: Path) -> None:
    tree = cargo(
        "tree", "--target", target, "--edges", "normal", "--prefix", "none", "-p", "rankline", "-p", "rankline-tracer"
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    lines = []
    for crate in json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", target))["packages"]:
        if crate["source"] is None or (crate["name"], "v" + crate["version"]) not in linked:
            continue
        name, source = f"{crate['name']}-{crate['version']}", Path(crate["manifest_path"]).parent
        lines.append(f"{name}: {crate['license']}, {crate['repository']}\n")
        for file in source.rglob("*"):
            if file.is_file() and file.suffix != ".rs" and LICENCE_FILE.search(file.name):
                copy = folder / name / file.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    (folder / "crates.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
