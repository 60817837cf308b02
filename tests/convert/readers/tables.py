"""Reads each table of a folder with pandas and no options."""

import json
import sys
from pathlib import Path

import pandas  # type: ignore[import-untyped]

tables = {}
for path in Path(sys.argv[1]).glob("*.csv"):
    table = pandas.read_csv(path)
    tables[path.stem] = {
        "lines": json.loads(table.to_json(orient="records")),
        "not_integers": [column for column in table if table[column].dtype != "int64"],
    }
print(json.dumps(tables))
