"""Dates, rare categories and partitions."""

import csv
import datetime as dt
import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, refusal, report, sets, write_csv
from tables import ROWS, encoded, plain_job, table, write_parts

MOMENTS = [dt.datetime(2025, 12, 30, 1, 30) + dt.timedelta(hours=31 * i) for i in range(90)]


def dated(texts, **keys):
    write_csv("table.csv", [[text, i] for i, text in enumerate(texts)], ["x", "y"])
    return plain_job(data__train="table.csv", **keys)


def test_what_a_date_and_time_become():
    plan, inputs = encoded(*plain_job(pa.array([*MOMENTS, None])))
    assert plan["features"][0]["parts"] == [
        "days",
        "day of month",
        "month",
        "weekday",
        "time of day",
        "hour",
    ]
    for moment, seen in zip(MOMENTS, inputs, strict=False):
        assert seen[1] == pytest.approx((moment.day - 16) / 9)
        assert [i for i, value in enumerate(seen[2:21] + seen[22:]) if value] == [
            moment.month - 1,
            12 + moment.weekday(),
            19 + moment.hour,
        ]
    assert inputs[0][0] == pytest.approx(-1.7, abs=0.05)
    assert inputs[-1] == [0] * 46


@pytest.mark.parametrize(
    "write",
    [
        str,
        lambda moment: f"{moment:%Y-%m-%dT%H:%M:%S.%f}+02:00",
        lambda moment: f"{moment:%d.%m.%Y %H:%M}",
        lambda moment: f"{moment.month}/{moment.day}/{moment:%Y %I:%M %p}",
        lambda moment: f"{moment:%b %d, %Y %H:%M}",
    ],
)
def test_every_spelling_gives_the_timestamps_features(write):
    _, expected = encoded(*plain_job(pa.array(MOMENTS, pa.timestamp("ms"))))
    assert encoded(*dated(map(write, MOMENTS)))[1] == expected


@pytest.mark.parametrize(("part", "width"), [(dt.datetime.date, 21), (dt.datetime.time, 25)])
def test_a_date_or_a_time_alone(part, width):
    values = [part(moment) for moment in MOMENTS]
    _, expected = encoded(*plain_job(pa.array(values)))
    assert len(expected[0]) == width
    assert encoded(*dated(values))[1] == expected


def test_ambiguous_dates_are_refused_until_the_job_gives_the_order():
    days = [dt.date(2026, 1 + i % 12, 1 + i % 7) for i in range(60)]
    job = dated(f"{day:%d/%m/%Y}" for day in days)
    message = refusal("check", *job)
    assert 'table.csv, row 2, column "x": "01/01/2026" is a date' in message
    assert "data.csv.date_order to day_first or month_first" in message
    settled = encoded(*job, *sets(data__csv__date_order="day_first"))[1]
    assert settled == encoded(*plain_job(pa.array(days)))[1]


def test_predict_reads_dates_in_the_order_of_training():
    report("train", *dated(f"{moment:%d/%m/%Y}" for moment in MOMENTS))
    write_csv("new.csv", [["02/03/2026"], ["2026-03-02"], ["2026-02-03"]], ["x"])

    def predictions(*keys):
        output = lockstep("predict", "plain.safetensors", "new.csv", *keys).stdout
        return [row["prediction"] for row in csv.DictReader(io.StringIO(output))]

    written, march, february = predictions()
    assert written == march != february
    assert predictions(*sets(data__csv__date_order="month_first"))[0] == february


@pytest.mark.parametrize(
    ("stray", "expected"),
    [
        ("soon", '"soon" is not a date'),
        ("01/31/2026", "is not day_first"),
        ("45000", "is not a date"),
    ],
)
def test_a_stray_value_among_dates(stray, expected):
    message = refusal("check", *dated([*(f"{moment:%d/%m/%Y}" for moment in MOMENTS), stray]))
    assert 'row 92, column "x"' in message
    assert expected in message


def test_rare_unseen_and_missing_categories_share_a_slot():
    job = plain_job(pa.array(["a"] * 200 + ["b"] * 97 + ["rare", "rare", None]))
    plan, inputs = encoded(*job)
    assert (plan["features"][0]["values"], plan["features"][0]["rare_rows"]) == (["a", "b"], 2)
    assert inputs[-3:] == [[0, 0, 1]] * 3
    assert "1 rare value in 2 rows" in lockstep("check", *job).stdout
    assert report("check", *job, *sets(data__min_category_rows=2))["input_shape"] == [4]

    report("train", *job)
    write_csv("new.csv", [["rare"], ["unseen"], ["NA"], ["a"]], ["x"])
    lines = lockstep("predict", "plain.safetensors", "new.csv").stdout.splitlines()[1:]
    rare, unseen, gap, known = (line.split(",")[1] for line in lines)
    assert rare == unseen == gap != known


def test_words_in_one_part_do_not_turn_anothers_numbers_into_categories():
    Path("parts").mkdir()
    pq.write_table(pa.table({"x": [1.5, 2.5], "y": [1, 2]}), "parts/a.parquet")
    pq.write_table(pa.table({"x": ["tbc", "tbc"], "y": [1, 2]}), "parts/b.parquet")
    assert 'a.parquet, row 1, column "x": is a number' in refusal(
        "check", *plain_job(data__train="parts")
    )


@pytest.mark.parametrize(
    ("part", "expected"), [(0, 'has no column "more"'), (1, 'has a column "more"')]
)
def test_a_column_that_only_some_parts_have(part, expected):
    write_parts(table(), "parts", 2)
    pq.write_table(table().append_column("more", table()["size"]), f"parts/part-0000{part}.parquet")
    job = ["sold.yaml", *sets(data__train="parts")]
    assert expected in refusal("check", *job)
    assert report("check", *job, *sets(data__features="[size, age]"))["files"] == 2


def test_partitions_are_columns():
    rows = sorted(
        ([*row[:2], row[2] if row[1] else None, *row[3:]] for row in ROWS),
        key=lambda row: row[2] or "_",
    )
    write_csv("sales.csv", rows)
    pq.write_to_dataset(table(rows), "year=2026", partition_cols=["shop"], preserve_order=True)
    assert {"shop=__HIVE_DEFAULT_PARTITION__", "shop=caf%C3%A9%2C%20east"} < {
        p.name for p in Path("year=2026").iterdir()
    }
    expected = report("train", "sold.yaml")["digest"]
    for paths in ("year=2026", "year=2026/shop=*/*.parquet"):
        assert report("train", "sold.yaml", *sets(data__train=paths))["digest"] == expected
    # A folder above the path gives a column only to those who ask for it.
    assert lockstep("predict", "sold.safetensors", "year=2026/shop=north").stdout.startswith(
        ",".join([*COLUMNS[:2], *COLUMNS[3:], "shop", "prediction"])
    )


def test_a_file_that_moves_to_another_partition_is_other_data():
    pq.write_to_dataset(table(), "parts", partition_cols=["shop"])
    report("train", "sold.yaml", *sets(data__train="parts"))
    Path("parts/shop=north").rename("parts/shop=west")
    assert "has changed" in refusal("resume", "run-1", "--epochs", 9)


@pytest.mark.parametrize(
    "parts",
    [
        [pa.array([12345678901, 0]), pa.array([12345678901.0, 0.0])],
        [pa.array([0.1, 0.0], pa.float32()), pa.array([0.1, 0.0], pa.float32()).cast(pa.float64())],
        [pa.array(["1.5", "0"]), pa.array(["1.5", "0"]).cast(pa.decimal128(38, 18))],
        [
            pa.array(["café", "a b"]),
            pa.array(["cafe\N{COMBINING ACUTE ACCENT}", "a\N{NO-BREAK SPACE}b"]),
        ],
    ],
)
def test_a_category_is_one_however_a_part_stores_it(parts):
    Path("parts").mkdir()
    for i, column in enumerate(parts):
        pq.write_table(pa.table({"x": column, "y": [1, 2]}), f"parts/{i}.parquet")
    _, inputs = encoded(*plain_job(data__train="parts", data__categorical="x"))
    assert inputs[:2] == inputs[2:]
    assert len(inputs[0]) == 3


@pytest.mark.parametrize(
    "form", ["EUR {}.50", "R$ {},50", "{},5 kg", "1,{}00 km", "2026-03-01 10:{:02} EST"]
)
def test_numbers_and_dates_that_cannot_be_read_do_not_become_categories(form):
    assert 'row 2, column "x"' in refusal("check", *dated(form.format(i % 40) for i in range(400)))


@pytest.mark.parametrize("form", ["第{}组", "Zone {}", "v1.{}"])
def test_names_with_a_number_in_them_are_categories(form):
    assert report("check", *dated(form.format(i % 40) for i in range(400)))["input_shape"] == [41]


def test_unseen_categories_in_the_validation_data_are_noted():
    write_csv("later.csv", [[1, 1, "norht", 1, "no"]] * 3)
    (note,) = report(
        "check", "sold.yaml", *sets(data__validation="later.csv", data__validation_split=0)
    )["notes"]
    assert 'of 3 rows, such as "norht"; did you mean "north"' in note
