"""The tables of an export that hold whole events: a column `event`, and one for each field."""

import json
from typing import get_origin

import orjson
from pydantic import ValidationError

from peerjury.datasets.readers.arrays import records
from peerjury.datasets.tables.rows import InputTable
from peerjury.events.codec import UnusableRecord, stored_plan
from peerjury.events.schema import EVENT_TYPES, Record, to_record

_TAKEN_BACK = (
    "RunStarted",
    "ExperimentStarted",
    "WorkFailed",
    "IdentityResolved",
    "EvidenceGathered",
)


def event_records(table: InputTable) -> list[Record]:
    """Validate each row as its event. Calls are not taken back: they were another run's."""
    found = []
    for row, cells in enumerate(records({c: table.column(c) for c in table.cells.column_names})):
        if cells.get("event") not in _TAKEN_BACK:
            continue
        kind = EVENT_TYPES[cells["event"]]
        values: Record = {}
        if cells.get("step") == "answer" and "trial" not in cells:  # Exported before format 3.
            cells["trial"] = cells.pop("repeat", 0)
        try:
            for name, field in kind.model_fields.items():
                if name == "templates":
                    values[name] = {}
                elif name in cells and name not in ("work_id", "origin"):
                    nested = get_origin(field.annotation) in (tuple, dict)
                    values[name] = json.loads(cells[name]) if nested else cells[name]
                elif field.annotation is str:
                    values[name] = ""
            record = orjson.loads(orjson.dumps(to_record(kind.model_validate(values))))
            stored_plan({"plan": {}, **record})
        except UnusableRecord as error:
            raise table.fault(row, str(error)) from None
        except ValidationError as error:
            detail = error.errors()[0]
            where = ".".join(map(str, detail["loc"]))
            raise table.fault(row, f"{where}: {detail['msg']}. Export the run again.") from None
        except (ValueError, TypeError, RecursionError):
            raise table.fault(row, "a cell is not valid JSON. Export the run again.") from None
        found.append(record)
    return found
