"""Refuses the timestamps that `spark_udf` would make a model misread.

Spark gives pandas the session's clock times without their zone, and a model that has a zone would
take them for its own. MLflow runs the model in the task under the environment manager `local`.
Under any other, the task starts a server, and sends it those times as text.
"""

import os
import sys

import pyarrow as pa
import pyarrow.compute as pc

from lockstep._errors import BadInputError
from lockstep._proto import plan_pb2

_JAVA_ISO_TIME = "yyyy-MM-dd'T'HH:mm:ssXXX"
_ISO_TIME_WITHOUT_ZONE = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$"


def check_spark_times(rows: pa.Table, encoding: plan_pb2.Encoding) -> None:
    for feature in (*encoding.features, *encoding.window.order_by):
        name, zone = feature.column, feature.calendar.zone
        if zone and name in rows.column_names and _may_be_session_times(rows.column(name)):
            raise BadInputError(
                f"column {name!r}: Spark passes timestamps without their zone, and the model "
                f'needs those of {zone}; pass date_format({name}, "{_JAVA_ISO_TIME}") '
                "in their place, or score with lockstep.mlflow.load_model(uri).transform(frame)"
            )


def _may_be_session_times(column: pa.ChunkedArray) -> bool:
    if "pyspark" in sys.modules and sys.modules["pyspark"].TaskContext.get() is not None:
        return pa.types.is_timestamp(column.type) and not column.type.tz
    # An executor sets these for its Python workers, whose children inherit them.
    return (
        column.type in (pa.string(), pa.large_string())
        and any(name.startswith("PYTHON_WORKER_FACTORY_") for name in os.environ)
        and bool(pc.any(pc.match_substring_regex(column, _ISO_TIME_WITHOUT_ZONE)).as_py())
    )
