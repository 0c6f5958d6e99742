import os

import pandas as pd
import pytest
from harness import COLUMNS, sales
from python_cases import dense_job

# MLflow reads this when it is imported, and the processes that the tests start inherit it.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def orders():
    """Has a column of each common kind. `age` has missing values."""
    frame = pd.DataFrame(sales(300), columns=COLUMNS)
    rows = frame.index
    return frame.assign(
        rooms=rows % 7 + 2,
        floor=rows % 4 * 10,
        lift=rows % 3 == 0,
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(rows % 90, unit="D"),
    )


@pytest.fixture(scope="session")
def classifier(fit, orders):
    job = dense_job(loss="binary_cross_entropy", epochs=2)
    return fit(job, orders.drop(columns="price"), label="sold", categorical="floor").result()
