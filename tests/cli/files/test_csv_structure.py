"""Rows, quotes and headers as people and their tools write them."""

import csv
import datetime
import fcntl
import gzip
import os
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import (
    COLUMNS,
    draws,
    lockstep,
    predictions,
    refusal,
    report,
    sales,
    sets,
    start,
    wait_for,
    write_csv,
)

ROWS = sales(200)
SUMS = [sum(row[column] or 0 for row in ROWS) for column in (0, 1, 3)]
TOTAL = [SUMS[0], SUMS[1], "Total", SUMS[2], None]
WHOLE = ["price.yaml", *sets(data__validation_split=0, epochs=1)]
MODEL = "price.safetensors"


def seen(*job):
    """All that the network would get."""
    plan = report("check", *job, "--show-rows", 1000)
    return plan["rows"], plan["first_rows"]


def settled(*job):
    return [each["csv"] for each in report("check", *job)["detected"]]


@pytest.fixture
def clean():
    write_csv("sales.csv", ROWS)
    return seen(*WHOLE)


@pytest.fixture
def model():
    write_csv("sales.csv", ROWS)
    return report("train", *WHOLE)


@pytest.mark.parametrize(
    "ending",
    [
        [TOTAL],
        [[], TOTAL, [None] * 5, []],
        [[None, None, "TOTAL:", SUMS[2], None]],
        [[SUMS[0], SUMS[1], "All shops", SUMS[2], None]],
        [[None, None, None, SUMS[2], None]],
        [[SUMS[0] / 200, SUMS[1] / 200, "north", round(SUMS[2]), "no"]],
        [["Sum", None, None, f"${SUMS[2]:,.2f}", None]],
    ],
)
def test_a_last_row_of_totals_is_left_out(clean, ending):
    write_csv("sales.csv", ROWS + ending)
    assert seen(*WHOLE) == clean
    assert settled(*WHOLE) == [{"total_row": True}]


def with_total(rows):
    return [*rows, [None, None, None, sum(row[3] for row in rows), None]]


def test_totals_in_several_files_and_of_several_files(clean):
    Path("parts").mkdir()
    write_csv("parts/0.csv", with_total(ROWS[:4]))
    write_csv("parts/1.csv", ROWS[4:50])
    text = write_csv("plain", with_total(ROWS[50:150])).read_bytes()
    Path("parts/2.csv.gz").write_bytes(gzip.compress(text))
    write_csv("parts/3.csv", [*ROWS[150:], TOTAL])
    assert seen(*WHOLE, *sets(data__train="parts")) == clean


def test_a_total_and_a_first_escape_at_the_end_of_a_file_of_several_pieces():
    # The blank lines put the total in another piece than the file's last byte.
    lines = [f"{i % 7},1,north,{i % 90},{'x' * 2000}\n" for i in range(8300)]
    lines[-1] = f'1,1,"12\\", \\"wide\\"",{8299 % 90},no\n'
    total = f",,,{sum(i % 90 for i in range(8300))},\n" + (" " * 1000 + "\n") * 300
    Path("sales.csv").write_text(",".join(COLUMNS) + "\n" + "".join(lines) + total)
    plan = report("check", *WHOLE, *sets(data__min_category_rows=1))
    assert plan["rows"] == 8300
    assert plan["features"][2]["values"] == ["north", '12", "wide"']


@pytest.mark.parametrize(
    "rows",
    [
        # A brand, a flag that is set twice, doubling, an outlier and a tiny table.
        [[*row[:2], "Total" if i % 9 == 1 else "Esso", *row[3:]] for i, row in enumerate(ROWS)],
        [[int(i in (7, 199)), *row[1:]] for i, row in enumerate(ROWS)],
        [[2**i, 1, "north", 2**i, "no"] for i in range(24)],
        [*ROWS, [1, 1, "north", 1e9, "no"]],
        [[size, 5, "north", 7 + size, "no"] for size in (1, 2, 3, 6)],
    ],
)
def test_ordinary_last_rows_are_no_totals(rows):
    write_csv("sales.csv", rows)
    assert report("check", *WHOLE)["rows"] == len(rows)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([*ROWS, [60, 30, "Total", 3000, None]], "row 202: looks like a row of totals"),
        ([*ROWS, TOTAL, [None, None, "From the till", None, None]], "row 202: holds the totals"),
        ([TOTAL, *ROWS], "row 2: holds the totals of the rows below"),
        ([*with_total(ROWS[:90]), *with_total(ROWS[90:]), with_total(ROWS)[-1]], "subtotals"),
    ],
)
def test_totals_that_cannot_just_be_left_out(rows, expected):
    write_csv("sales.csv", rows)
    message = refusal("check", *WHOLE)
    assert expected in message
    assert "data.csv.total_row" in message
    labelled = sum(row[3] is not None for row in rows)
    assert report("check", *WHOLE, *sets(data__csv__total_row="false"))["rows"] == labelled


def test_a_total_in_train_evaluate_and_predict(model):
    scores, predicted = report("evaluate", MODEL, "sales.csv"), predictions(MODEL, "sales.csv")
    write_csv("summed.csv", [*ROWS, TOTAL])
    assert report("train", *WHOLE, *sets(data__train="summed.csv"))["digest"] == model["digest"]
    assert report("evaluate", MODEL, "summed.csv") == scores
    assert "summed.csv, row 202: is a row of totals" in (
        lockstep("predict", MODEL, "summed.csv").stderr
    )
    both = predictions(MODEL, "summed.csv", "sales.csv")
    assert both[:200] == both[201:] == predicted
    assert (both[200]["shop"], both[200]["prediction"]) == ("Total", "")


def test_a_total_that_the_job_names_costs_new_files_no_row(model):
    write_csv("summed.csv", [*ROWS, [60, 30, "north", 3000, None]])
    by_hand = sets(data__train="summed.csv", data__csv__total_row="true")
    assert report("train", *WHOLE, *by_hand)["digest"] == model["digest"]
    assert all(row["prediction"] for row in predictions(MODEL, "sales.csv"))


# Each value, and how PySpark writes it.
SPARK = {
    'a "b" c': r'"a \"b\" c"',
    '"a","b"': r'"\"a\",\"b\""',
    'end"': r'"end\""',
    'say \\"hi\\"': r'"say \\\"hi\\\""',
    "C:\\a,b\\": r'"C:\\a,b\\"',
    "C:\\dir\\": "C:\\dir\\",
    "\\\\server\\x": "\\\\server\\x",
}
EVERY_SHOP = [*WHOLE, *sets(data__min_category_rows=1, data__categorical="shop")]


def shops(*keys):
    return sorted(report("check", *EVERY_SHOP, *keys)["features"][-1]["values"])


@pytest.mark.parametrize("values", [list(SPARK), ['end"'], ['"a","b"']])
def test_quotes_that_spark_escapes(values):
    rows = [f"{i},1,{SPARK[value]},{i + 9},no\n" for i, value in enumerate(values)]
    Path("sales.csv").write_text(",".join(COLUMNS) + "\n" + "".join(rows))
    assert shops() == sorted(values)
    assert settled(*EVERY_SHOP) == [{"backslash_escapes": True}]
    Path("sales.csv").write_text("".join(rows))
    assert shops(*sets(data__csv=f"{{header: false, columns: {COLUMNS}}}")) == sorted(values)


def test_predict_reads_escapes_that_training_did_not_have(model):
    Path("new.csv").write_text("size,age,shop\n" + "".join(f"1,2,{t}\n" for t in SPARK.values()))
    assert [row["shop"] for row in predictions(MODEL, "new.csv")] == list(SPARK)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_ordinary_backslashes_stay(quoting):
    values = [*SPARK, '{"a": "x \\"y\\""}', "\\n"]
    write_csv("sales.csv", [[1, 2, value, 3, "no"] for value in values], quoting=quoting)
    assert shops() == sorted(values)
    assert settled(*EVERY_SHOP) == []


def test_escapes_set_by_hand():
    Path("sales.csv").write_text('shop,price,sold\n"a\\\\b",1,no\n"c \\"d\\"",2,no\n')
    assert shops(*sets(data__csv__backslash_escapes="false")) == ["a\\\\b", 'c \\d\\""']
    Path("sales.csv").write_text('shop,price,sold\n"a\\\\b",1,no\n')
    assert shops(*sets(data__csv__backslash_escapes="true")) == ["a\\b"]


def reviews(*odd_lines, header="review,mood"):
    """A job on 40 reviews, with other lines from row 12 on."""
    rows = [
        {"stars": i % 5, "review": f"lamp {i}", "mood": ["good", "bad"][i % 2]} for i in range(40)
    ]
    lines = [",".join(str(row[name]) for name in header.split(",")) for row in rows]
    Path("reviews.csv").write_text("\n".join([header, *lines[:10], *odd_lines, *lines[10:], ""]))
    Path("reviews.yaml").write_text(
        "data: {train: reviews.csv, label: mood, text: {columns: review}}\n"
        "model: [embedding: {output_dim: 2}, global_average_pooling1d, dense: {units: 1}]\n"
        "loss: binary_cross_entropy\n"
    )
    return "reviews.yaml"


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        ("review,mood", ['"a fan,good', 'a 12" kettle,bad']),
        ("review,mood", ['"a fan,good', 'a kettle of 12",bad']),
        ("review,mood", ['"a fan,middling', 'a 12" kettle,bad']),
        ("mood,review", ['good,"a fan', 'bad,a kettle of 12"']),
        ("stars,review,mood", ['1,"a fan,good', '2,a kettle of 12",bad']),
    ],
)
def test_stray_quotes_on_neighbouring_rows(header, lines):
    job = reviews(*lines, header=header)
    assert 'row 12, column "review": a quote opens here' in refusal("check", job)
    assert report("check", job, *sets(data__csv__multiline="true"))["rows"] == 41


def test_a_stray_quote_is_blamed_on_a_column_of_the_file():
    job = reviews('a fan,good,"too much', 'a 12" kettle,bad')
    Path("parts/shop=north").mkdir(parents=True)
    Path("reviews.csv").rename("parts/shop=north/reviews.csv")
    message = refusal("check", job, *sets(data__train="parts"))
    assert 'row 12, column "mood": a quote opens here' in message


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        ("stars,review,mood", ['1,"Came late, box torn.', 'Still, it is lovely",good']),
        ("stars,review,mood", ['1,"Late,torn', 'Still,lovely",good']),
        ("review,mood", ['"Dear shop,', "thank you,", 'Ann",good']),
        ("review,mood", ['"All in all, good', 'Will buy again",good']),
        ("mood,review", ['good,"It is', 'good, but late"']),
    ],
)
def test_a_text_of_several_lines_is_one_value(header, lines):
    assert report("check", reviews(*lines, header=header))["rows"] == 41


def test_values_between_spaces(clean):
    write_csv("sales.csv", ROWS, delimiter=" ")
    assert seen(*WHOLE) == clean
    assert settled(*WHOLE) == [{"delimiter": " "}]
    cells = [["?" if value is None else value for value in row] for row in ROWS]
    lines = [f'{a:>9} {b:>4}\t"{c}" {d:>9}  {e} ' for a, b, c, d, e in [COLUMNS, *cells]]
    Path("sales.csv").write_text("\n".join(lines))
    assert seen(*WHOLE) == clean
    assert seen(*WHOLE, *sets(data__csv__delimiter="\\s+")) == clean


def test_a_space_in_a_name_is_no_delimiter():
    write_csv("sales.csv", [["a b", 1]] * 9, ["shop", "sale price"])
    assert 'its columns are "shop", "sale price"' in refusal("check", *WHOLE)


def test_a_header_in_another_case(model):
    scores, predicted = report("evaluate", MODEL, "sales.csv"), predictions(MODEL, "sales.csv")
    upper = [name.upper() for name in COLUMNS]
    write_csv("upper.csv", ROWS, upper, delimiter=";")
    assert report("evaluate", MODEL, "upper.csv") == scores
    write_csv("upper.csv", ROWS, upper)
    again = predictions(MODEL, "upper.csv")
    assert list(again[0]) == [*upper, "prediction"]
    assert [row["prediction"] for row in again] == [row["prediction"] for row in predicted]
    assert report("train", *WHOLE, *sets(data__train="upper.csv"))["digest"] == model["digest"]


def test_named_columns_have_the_spelling_of_the_job():
    write_csv("a.csv", ROWS[:100], ["Size", "ÂGE", "SHOP", "Price", "Sold"])
    write_csv("b.csv", ROWS[100:], ["SIZE", "Âge", "shop", "PRICE", "sold"])
    plan = report("check", *WHOLE, *sets(data__train="[a.csv, b.csv]", data__categorical="âge"))
    assert [each["column"] for each in plan["features"]] == ["Size", "âge", "SHOP"]
    assert "values" in plan["features"][1]


@pytest.mark.parametrize("key", ["numeric", "spreadsheet_dates"])
def test_a_column_that_a_key_names_must_exist(key):
    assert 'no column "aeg"' in refusal("check", *WHOLE, f"--set=data.{key}=aeg")


def test_names_that_differ_only_in_case_stay_apart():
    write_csv("sales.csv", ROWS, ["Unit", "UNIT", "PRICE", "price", "sold"])
    job = [*WHOLE, *sets(data__ignore="[sold, UNIT]")]
    assert [each["column"] for each in report("check", *job)["features"]] == ["Unit", "PRICE"]
    assert 'no column "unit"' in refusal("check", *WHOLE, *sets(data__ignore="unit"))
    report("train", *job)
    write_csv("new.csv", [[1, "north"]], ["UNIT", "PRICE"])
    assert 'no column "Unit"' in refusal("predict", MODEL, "new.csv")


def test_a_title_that_is_a_name_in_another_case_is_no_header(clean):
    write_csv("sales.csv", [COLUMNS, *ROWS], ["Price"])
    assert seen(*WHOLE) == clean


def test_rows_that_are_no_data(model):
    upper = [name.upper() for name in COLUMNS]
    for rows, expected in [
        ([*ROWS[:50], COLUMNS, *ROWS[50:]], "row 52: repeats the header"),
        ([*ROWS, ["\ufeffsize", *COLUMNS[1:]], *ROWS], "row 202: repeats the header"),
        ([*ROWS, upper[::-1], *ROWS], "row 202: repeats the header"),
        ([["m2", "years", None, "EUR", None], *ROWS], "row 2: the whole row is no data"),
        ([["[m2]", "[a]", "-", "[€]", "-"], ["area", "of it", "", "net", ""], *ROWS], "units"),
        ([[None, None, None, "EUR", None], *ROWS], "units or a second header"),
    ]:
        write_csv("sales.csv", rows)
        assert expected in refusal("check", *WHOLE)
        assert expected in refusal("evaluate", MODEL, "sales.csv")
        assert expected in refusal("predict", MODEL, "sales.csv")


def test_a_word_in_a_first_row_of_data_is_no_unit():
    write_csv("sales.csv", [["tbc", *ROWS[0][1:]], *ROWS])
    assert '"tbc" is not a number' in refusal("check", *WHOLE)


def days(*shops, step=1, form="%Y-%m-%d"):
    first, draw = datetime.date(2026, 1, 1), draws(1)
    return [
        [shop, f"{first + datetime.timedelta(day):{form}}", next(draw)]
        for day in range(40)[::step]
        for shop in shops
    ]


def series_job(rows, **keys):
    write_csv("days.csv", rows, ["shop", "day", "sales", "due"][: len(rows[0])])
    Path("days.yaml").write_text(
        "data: {train: days.csv, label: sales, window: {length: 3}}\n"
        "model: [flatten, dense: {units: 1}]\nloss: mse\nepochs: 1\n"
    )
    return ["days.yaml", *sets(**keys)]


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        (days("a", step=-1), {}),
        (days("a", step=-1), {"data__ignore": "day"}),
        (days("a", step=-1, form="%d/%m/%Y"), {"data__features": "sales"}),
        (days("a", "b", step=-1), {"data__window__group_by": "shop"}),
        (days("a", "b") + days("c", step=-1), {"data__window__group_by": "shop"}),
    ],
)
def test_dates_that_run_backwards(rows, keys):
    job = series_job(rows, **keys)
    message = refusal("check", *job)
    assert "run backwards" in message
    assert "data.window.order_by" in message
    assert report("check", *job, *sets(data__window__order_by="day"))["rows"] > 30


def test_dates_that_run_forwards_in_each_series_or_in_one_column():
    later = [["b", day.replace("2026", "2027"), value] for _, day, value in days("b")]
    assert report("check", *series_job(later + days("a"), data__window__group_by="shop"))
    both = [[*row, other[1]] for row, other in zip(days("a"), days("a", step=-1), strict=True)]
    assert report("check", *series_job(both))


def test_no_forecast_from_dates_that_run_backwards():
    report("train", *series_job(days("a"), data__ignore="day"))
    assert predictions("days.safetensors", "days.csv", "--forecast")
    series_job(days("a", step=-1))
    dates = pa.array(datetime.date.fromisoformat(row[1]) for row in days("a", step=-1))
    pq.write_table(pa.table({"shop": ["a"] * 40, "day": dates, "sales": range(40)}), "days.parquet")
    for data in ("days.csv", "days.parquet"):
        assert "run backwards" in refusal("predict", "days.safetensors", data, "--forecast")
        assert "run backwards" in refusal("evaluate", "days.safetensors", data)


def in_hadoop_blocks(text, codec):
    """Blocks of up to three chunks."""
    packed = b""
    for block in (text[at : at + 2500] for at in range(0, len(text), 2500)):
        packed += struct.pack(">I", len(block))
        for at in range(0, len(block), 1000):
            chunk = pa.compress(block[at : at + 1000], codec, asbytes=True)
            packed += struct.pack(">I", len(chunk)) + chunk
    return packed


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        ("lz4", lambda text: in_hadoop_blocks(text, "lz4_raw") + bytes(4)),
        ("lz4", lambda text: pa.compress(text, "lz4", asbytes=True)),
        ("snappy", lambda text: in_hadoop_blocks(text, "snappy")),
        ("deflate", zlib.compress),
    ],
)
def test_the_codecs_of_spark(clean, ending, pack):
    packed = Path(f"part-0.csv.{ending}")
    packed.write_bytes(pack(Path("sales.csv").read_bytes()))
    Path(f"part-1.csv.{ending}").write_bytes(pack(b""))
    job = [*WHOLE, *sets(data__train="part-*")]
    assert seen(*job) == clean
    packed.write_bytes(packed.read_bytes()[:-50])
    assert f"cannot read {packed.resolve()}" in refusal("check", *job)


def cut_short(path):
    os.truncate(path, path.read_bytes().index(b"\n", 1000) + 1)


def edit_in_place(path):
    path.write_bytes(path.read_bytes().replace(b"north", b"south"))


@pytest.mark.parametrize("change", [cut_short, edit_in_place])
def test_a_file_that_changes_during_predict(model, change):
    data = write_csv("new.csv", ROWS * 100)
    os.utime(data, (0, 0))
    # The output overfills the pipe, so the command cannot end before it is read.
    with start("predict", MODEL, data) as process:
        process.stdout.readline()
        change(data)
        process.stdout.read()
        assert "new.csv changed while it was read" in process.stderr.read()
    assert process.returncode == 2


def test_a_file_that_changes_during_evaluate():
    report("train", *WHOLE, *sets(data__weight="size"))
    data = write_csv("new.csv", [row[1:] for row in ROWS], COLUMNS[1:])
    os.utime(data, (0, 0))
    # The note on the absent weights waits for room in the pipe, with the file open.
    ours, theirs = os.pipe()
    os.write(theirs, b" " * fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ))
    with start("evaluate", MODEL, data, stderr=theirs) as process, open(ours) as errors:
        os.close(theirs)
        wait_for(lambda: "pipe_write" in Path(f"/proc/{process.pid}/wchan").read_text())
        edit_in_place(data)
        assert "new.csv changed while it was read" in errors.read()
    assert process.returncode == 2


def test_blank_lines_change_neither_predictions_nor_row_numbers(model):
    spaced = [line for row in ROWS for line in (row, [], [None] * 5)]
    write_csv("spaced.csv", spaced)
    assert predictions(MODEL, "spaced.csv") == predictions(MODEL, "sales.csv")
    spaced[450] = ["tbc", *ROWS[0][1:]]
    write_csv("spaced.csv", spaced)
    assert 'row 452, column "size"' in refusal("predict", MODEL, "spaced.csv")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("total-row", None),
        ("backslash-quotes", None),
        ("backslash-quotes-comma", None),
        ("two-line-text", None),
        ("space-separated", None),
        ("header-case", None),
        ("stray-quotes", 'row 22, column "review": a quote opens here'),
        ("repeated-header", "repeats the header"),
        ("units-row", "may be units or a second header"),
        ("newest-first", "run backwards"),
    ],
)
def test_the_shared_cases(shared, case, expected):
    folder = shared / "cases" / case
    train = ["train", folder / "job.yaml", "--state", "state", "-o", "model.safetensors"]
    if expected:
        assert expected in refusal(*train)
        return
    clean = report(*train, *sets(data__train=folder / "clean.csv"))
    assert report(*train, "--fresh")["digest"] == clean["digest"]
