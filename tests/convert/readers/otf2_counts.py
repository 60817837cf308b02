"""Counts an archive's events by kind with PyPI's reader, under the names that otf2-print uses."""

import json
import re
import sys
from collections import Counter

import otf2  # type: ignore[import-untyped]

with otf2.reader.open(sys.argv[1]) as archive:
    classes = Counter(type(event).__name__ for _, event in archive.events)

print(json.dumps({re.sub(r"(?<=.)([A-Z])", r"_\1", name).upper(): count for name, count in classes.items()}))
