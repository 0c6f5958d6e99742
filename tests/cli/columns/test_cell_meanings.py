"""A cell means what its writer meant, or the job is refused with the key that settles it."""

import datetime as dt
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, predictions, refusal, report, sets, write_csv
from tables import ROWS, encoded, plain_job


def column(values, name="x", **keys):
    """A job that scales nothing, on one column of a CSV file."""
    write_csv("table.csv", [[value, i] for i, value in enumerate(values)], [name, "y"])
    return plain_job(data__train="table.csv", **keys)


def classes(labels, **keys):
    write_csv("table.csv", [[i % 7, label] for i, label in enumerate(labels)], ["x", "y"])
    own = {"data__train": "table.csv", "loss": "cross_entropy", "model__1__dense__units": 3}
    return plain_job(**own | keys)


def inputs(*job):
    return [row[0] for row in encoded(*job)[1]]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("5,817.25", 5817.25),
        ("1,234,567", 1234567),
        ("12,34,567", 1234567),
        ("$1,200", 1200),
        ("-$12.50", -12.5),
        ("$-12.50", -12.5),
        ("($3.50)", -3.5),
        ("12-", -12),
        ("\N{MINUS SIGN}7", -7),
        ("1\N{NO-BREAK SPACE}200.5 €", 1200.5),
        ("1'200", 1200),
        ("45%", 45),
    ],
)
def test_a_number_as_a_spreadsheet_shows_it(text, number):
    assert inputs(*column([text, 0])) == [number, 0]


def test_thousands_marks_beside_decimal_commas():
    job = column(["1.234,5 €", "2.000", "3,25"], data__csv__decimal='","')
    assert inputs(*job) == [1234.5, 2000, 3.25]


def test_a_comma_that_may_be_either_mark_needs_proof_or_the_key():
    job = column(["1,234", "999"])
    assert 'row 2, column "x": the comma in "1,234"' in refusal("check", *job)
    assert inputs(*job, *sets(data__csv__decimal=".")) == [1234, 999]
    for proof, number in (("2,000.5", 2000.5), ("0.5", 0.5), ("1,000,000", 1e6)):
        assert inputs(*column(["1,234", proof])) == [1234, number]


@pytest.mark.parametrize(("other", "value"), [("50.1234", "1,459"), ("3,7", "1.100")])
def test_one_column_s_decimal_mark_proves_nothing_of_another_s(other, value):
    Path("table.csv").write_text("other\tx\ty\n" + f"{other}\t{value}\t1\n" * 3)
    job = plain_job(data__train="table.csv", data__ignore="other")
    assert "data.csv.decimal" in refusal("check", *job)


def test_decimal_commas_make_no_thousands_of_parquet_s_strings():
    job = plain_job(pa.array(["1,400"]), data__numeric="x", data__csv__decimal='","')
    assert '"1,400"' in refusal("check", *job)


def test_percentages_do_not_pass_for_fractions():
    report("train", *plain_job(pa.array([0.25, 0.5, 0.75]), data__standardize="true"))
    write_csv("new.csv", [["45%", 1]], ["x", "y"])
    assert "45% is read as 45" in refusal("predict", "plain.safetensors", "new.csv")
    assert "in one unit" in refusal("check", *plain_job(data__train="[table.parquet, new.csv]"))


@pytest.mark.parametrize("values", [["45%", "0.45"], ["$5", "7", "5 €"]])
def test_one_column_has_one_unit(values):
    message = refusal("check", *column(values))
    assert f'row {len(values) + 1}, column "x"' in message
    assert "in one unit" in message


def test_formatted_labels_and_features_train_as_plain_ones():
    clean = report("train", "price.yaml", "--state", "clean")["digest"]
    write_csv("sales.csv", [[f"{a}%", b, c, f"${price:,}", e] for a, b, c, price, e in ROWS])
    assert report("train", "price.yaml")["digest"] == clean


@pytest.mark.parametrize(
    ("others", "code"),
    [(range(18, 90), -9999), (range(-5, 45), -200), (range(600, 2000, 20), -200), (range(30), 999)],
)
def test_a_code_for_a_gap_is_refused_until_the_job_lists_it(others, code):
    job = column([*others, code, code, code])
    message = refusal("check", *job)
    assert f'row {len(others) + 2}, column "x": {code} looks like a code' in message
    assert "3 rows" in message
    assert report("check", *job, *sets(data__csv__missing=code))["features"][0]["missing_rows"] == 3
    assert inputs(*job, *sets(data__csv__not_missing=code))[-1] == code


@pytest.mark.parametrize(
    "values",
    [
        [-5000, -999, -999, -999, 5000],
        [0, 41310, 99999, 99999],
        [0, 90000, -200],
        [1, 2, -7777],
        [0, 999, 999],
    ],
)
def test_ordinary_numbers_are_no_codes(values):
    assert inputs(*column(values)) == values


def test_a_code_outside_the_training_rows():
    write_csv("later.csv", [[1, -9999, "north", 2000, "no"]])
    report("train", "price.yaml")
    later = sets(data__validation_split=0, data__validation="later.csv")
    for command in (["predict", "price.safetensors", "later.csv"], ["check", "price.yaml", *later]):
        assert 'later.csv, row 2, column "age": -9999 looks' in refusal(*command)
        for key in ("missing", "not_missing"):
            lockstep(*command, f"--set=data.csv.{key}=-9999")
    last = sets(data__train="[sales.csv, later.csv]", data__validation_rows="last")
    assert '"age": -9999 looks' in refusal("check", "price.yaml", *last)


def test_a_code_among_labels_or_in_a_vector():
    write_csv("sales.csv", [*ROWS, [1, 1, "north", -9999, "no"]])
    job = ["price.yaml", *sets(data__validation_split=0)]
    assert 'row 1003, column "price": -9999 looks' in refusal("check", *job)
    vectors = pa.array([[1, i] for i in range(20)] + [[1, -999]])
    assert 'row 21, column "x": -999 looks' in refusal("check", *plain_job(vectors))


@pytest.mark.parametrize("word", ["NA", "N/A", "null"])
def test_a_class_that_is_spelled_like_a_gap(word):
    job = classes(["EU", word, "APAC"] * 10)
    assert f'row 3, column "y": the label "{word}" may be a class' in refusal("check", *job)
    assert report("check", *job, *sets(data__csv__missing=f'"{word}"'))["unlabelled_rows"] == 10
    kept = report("check", *job, *sets(data__csv__not_missing=f'"{word}"'))
    assert (kept["unlabelled_rows"], kept["label"]["values"]) == (0, ["APAC", "EU", word])


@pytest.mark.parametrize("labels", [[0, "NA", 1], ["TRUE", "NA", "FALSE"], ["a", "NaN", "b"]])
def test_a_label_that_is_plainly_a_gap(labels):
    assert report("check", *classes(labels * 10))["unlabelled_rows"] == 10


def misspelt(text, i):
    return {0: text.upper(), 1: text + ".", 2: text.replace(" ", "  ")}.get(i % 9, text)


def test_spellings_of_a_category_or_a_class_are_one():
    clean = report("train", "sold.yaml", "--state", "clean")["digest"]
    rows = [[a, b, misspelt(c, i), d, misspelt(e, i)] for i, (a, b, c, d, e) in enumerate(ROWS)]
    # A word of two letters is a code.
    write_csv("sales.csv", [[*row[:4], row[4] if "y" in row[4].lower() else "no"] for row in rows])
    assert report("train", "sold.yaml")["digest"] == clean
    shown = lockstep("check", "sold.yaml")
    assert '"NORTH" as "north"' in shown.stdout + shown.stderr
    assert '"YES" as "yes"' in shown.stdout + shown.stderr
    write_csv("new.csv", [[1, 1, shop] for shop in ("café, east", "CAFÉ, EAST.", "?")], COLUMNS[:3])
    known, other, gap = (
        row["probability_yes"]
        for row in predictions("sold.safetensors", "new.csv", "--probabilities")
    )
    assert known == other != gap


def test_short_codes_stay_apart_and_a_key_keeps_all_apart():
    job = column(["mA", "MA", "Oslo", "OSLO", "Oslo"])
    assert report("check", *job)["features"][0]["values"] == ["Oslo", "MA", "mA"]
    assert report("check", *job, *sets(data__merge_spellings="false"))["input_shape"] == [5]


def test_classes_that_the_job_lists_keep_their_spellings():
    job = classes(["POLISH", "polish", "other"] * 10)
    for listed in (["Polish", "other"], ["POLISH", "polish", "other"]):
        assert report("check", *job, *sets(data__classes=listed))["label"]["values"] == listed


def test_spellings_do_not_split_a_series():
    rows = [[misspelt(town, day), day, day % 5] for day in range(30) for town in ("Oslo", "Bodø")]
    write_csv("table.csv", rows[6:], ["town", "day", "y"])
    window = "{length: 3, group_by: town, order_by: day}"
    job = plain_job(data__train="table.csv", data__window=window)
    assert report("train", *job)["rows"] == 48
    assert '"OSLO" as "Oslo"' in report("check", *job)["notes"][0]
    forecasts = predictions("plain.safetensors", "table.csv", "--forecast")
    assert [row["town"] for row in forecasts] == ["Bodø", "Oslo"]


def test_a_spreadsheet_s_dates_are_named_and_can_be_read():
    moments = [dt.datetime(2024, 1, 1) + dt.timedelta(hours=30 * i) for i in range(40)]
    job = column([45292 + 1.25 * i for i in range(40)], "order_date")
    (note,) = report("check", *job)["notes"]
    assert "data.spreadsheet_dates" in note
    assert "data.spreadsheet_dates" in lockstep("train", *job).stderr
    assert report("check", *job, *sets(data__numeric="order_date"))["notes"] == []
    read = encoded(*job, *sets(data__spreadsheet_dates="order_date"))[1]
    assert read == encoded(*plain_job(pa.array(moments)))[1]
    assert report("check", *column(range(20_000, 60_000, 500), "salary"))["notes"] == []


@pytest.mark.parametrize("keys", [{}, {"data__csv__date_order": "day_first"}])
def test_times_with_points(keys):
    # 12.10.10 could be a date too.
    times = [dt.time(hour, minute, minute) for hour in range(24) for minute in (0, 10)]
    expected = encoded(*plain_job(pa.array(times)))[1]
    assert encoded(*column([f"{time:%H.%M.%S}" for time in times], **keys))[1] == expected


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.dictionary(pa.int8(), pa.string()), pa.dictionary(pa.int8(), pa.int64())],
)
def test_codes_that_a_file_types_as_strings_or_categories(kind):
    zips = pa.array([10115, 80331, 10115]).cast(getattr(kind, "value_type", kind))
    job = plain_job(zips.dictionary_encode() if pa.types.is_dictionary(kind) else zips)
    assert report("check", *job)["features"][0]["values"] == ["10115", "80331"]
    assert inputs(*job, *sets(data__numeric="x")) == [10115, 80331, 10115]


def test_amounts_that_a_file_types_as_strings_need_a_key():
    job = plain_job(pa.array([f"{i % 20}.5" for i in range(99)] + ["NA"]))
    assert 'row 1, column "x": "0.5" is stored as a string' in refusal("check", *job)
    assert report("check", *job, *sets(data__numeric="x"))["features"][0]["missing_rows"] == 1


def test_a_folder_s_name_is_not_typed():
    pq.write_to_dataset(pa.table({"x": [2025, 2026], "y": [1, 2]}), "parts", partition_cols=["x"])
    assert inputs(*plain_job(data__train="parts")) == [2025, 2026]


def test_typed_strings_are_values_as_written_from_any_file():
    names = ["2.0", "NA", "2"]
    rows = {"x": ["NA", "01234", "EU"] * 40, "y": names * 40}
    pq.write_table(pa.table(rows), "typed.parquet")
    keys = {"epochs": 30, "optimizer": "{adam: {learning_rate: 0.1}}", "metrics": "accuracy"}
    run = report("train", *classes([], data__train="typed.parquet", **keys))
    assert run["unlabelled_rows"] == 0
    write_csv("same.csv", zip(["NA", 1234, "EU"], names, strict=True), ["x", "y"])
    for data in ("typed.parquet", "same.csv"):
        assert [row["prediction"] for row in predictions("plain.safetensors", data)[:3]] == names
    scored = report("evaluate", "plain.safetensors", "same.csv")
    assert (scored["rows"], scored["metrics"]["accuracy"]) == (3, 1)


@pytest.mark.parametrize(
    ("trained", "keys"),
    [([True, False], {}), ([1, 0], {}), ([1, 0], {"data__categorical": "x"})],
)
def test_a_flag_in_any_form(trained, keys):
    report("train", *plain_job(pa.array(trained * 5), **keys))
    Path("new.csv").write_text("x\ntrue\nFALSE\n1\n0\n1.0\n0.0\n")
    pq.write_table(pa.table({"x": [True, False]}), "new.parquet")
    got = [
        row["prediction"]
        for data in ("new.csv", "new.parquet")
        for row in predictions("plain.safetensors", data)
    ]
    assert got[0] != got[1]
    assert got == got[:2] * 4


def test_a_flag_that_two_training_files_write_differently():
    job = plain_job(pa.array([True, False]), data__train="[table.parquet, more.csv]")
    write_csv("more.csv", [[1, 1], [0, 2]], ["x", "y"])
    assert inputs(*job) == [1, 0, 1, 0]


def test_the_indices_of_classes_come_before_flags():
    job = classes([0, 1], data__classes='["true", "false"]')
    assert [row["label"] for row in report("check", *job, "--show-rows", 2)["first_rows"]] == [0, 1]


def test_a_stand_in_among_dotted_dates_makes_no_times_of_them():
    dates = [f"01.{month:02}.15" for month in range(1, 13)]
    job = column([*dates, "00.00.00"], data__csv__date_order="day_first")
    assert '"00.00.00" is not a date' in refusal("check", *job)


@pytest.mark.parametrize(("name", "first"), [("trade_date", 20240428), ("time", 1_790_000_000)])
def test_numbers_for_dates_that_run_backwards(name, first):
    keys = {"data__window": "{length: 3}", "data__ignore": name}
    assert "run backwards" in refusal("check", *column(range(first, first - 20, -1), name, **keys))
    assert report("check", *column(range(20, 0, -1), name, **keys))["rows"] == 17


def test_a_last_row_that_equals_one_sum_by_chance_is_data():
    rows = [[value, i % 5 + 1] for i, value in enumerate([1.5, -1.3] * 12)]
    write_csv("table.csv", [*rows, [2.4, 3]], ["x", "y"])
    assert report("check", *plain_job(data__train="table.csv"))["rows"] == 25


@pytest.mark.parametrize("case", ["category-spellings", "formatted-numbers", "dotted-times"])
def test_a_shared_case_trains_as_its_clean_file(shared, case):
    job = [shared / "cases" / case / "job.yaml", "-o", "model.safetensors"]
    clean = sets(data__train=shared / "cases" / case / "clean.csv")
    expected = report("train", *job, *clean, "--state", "clean")["digest"]
    assert report("train", *job, "--state", "state")["digest"] == expected


@pytest.mark.parametrize(
    ("case", "code", "cause"),
    [
        ("gap-code", 2, '"age": -9999'),
        ("class-named-na", 2, 'the label "NA"'),
        ("date-serials", 0, "data.spreadsheet_dates"),
    ],
)
def test_a_shared_case_names_its_cause(shared, case, code, cause):
    result = lockstep("check", shared / "cases" / case / "job.yaml", code=code)
    assert cause in result.stdout + result.stderr
