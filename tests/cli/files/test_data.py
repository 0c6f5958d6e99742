"""One table gives one model, however it was saved."""

import bz2
import csv
import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, refusal, report, sets, write_csv
from tables import ROWS, table


def rewrite(change, name="sales.csv"):
    Path(name).write_bytes(change(Path("sales.csv").read_bytes()))
    return sets(data__train=name)


def as_parquet():
    pq.write_table(table(), "sales.parquet", row_group_size=77)
    return sets(data__train="sales.parquet")


def as_parquet_parts_of_mixed_types():
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    Path("parts/README.md").write_text("notes")
    narrow = pa.schema(
        [
            ("size", pa.float32()),
            ("age", pa.int8()),
            ("shop", pa.dictionary(pa.int8(), pa.string())),
            ("price", pa.float64()),
            ("sold", pa.large_string()),
        ]
    )
    pq.write_table(table(ROWS[:400]).cast(narrow), "parts/part-0.parquet")
    pq.write_table(table().slice(0, 0), "parts/part-1.parquet")
    pq.write_table(table(ROWS[400:]).select(COLUMNS[::-1]), "parts/part-2.parquet")
    return sets(data__train="parts")


def as_a_glob():
    write_csv("part-a.csv", ROWS[:1])
    write_csv("part-b.csv", ROWS[1:])
    return sets(data__train="part-*.csv")


def as_tsv():
    write_csv("sales.tsv", ROWS, delimiter="\t")
    return sets(data__train="sales.tsv")


def from_a_german_spreadsheet():
    rows = [
        [str(value).replace(".", ",") if isinstance(value, float) else value for value in row]
        for row in ROWS
    ]
    write_csv(
        "sales.csv",
        [COLUMNS, *rows, [None] * 5],
        ["Verkäufe"],
        delimiter=";",
        lineterminator="\r\n",
    )
    return []


def from_a_german_spreadsheet_with_every_key():
    from_a_german_spreadsheet()
    return sets(data__csv='{delimiter: ";", decimal: ",", skip_rows: 1}')


def in_encoding(name):
    return rewrite(lambda text: text.decode().encode(name)) + sets(data__csv__encoding=name)


def as_compressed_parts_of_which_one_is_empty():
    Path("parts").mkdir()
    Path("parts/part-0.csv.gz").write_bytes(gzip.compress(b""))
    with pa.output_stream("parts/part-1.csv.zst") as stream:
        stream.write(Path("sales.csv").read_bytes())
    return sets(data__train="parts")


def in_parquet_with(**options):
    pq.write_table(table(), "sales.parquet", **options)
    return sets(data__train="sales.parquet")


def quoted_and_padded():
    rows = [[f" {'?' if value is None else value} " for value in row] for row in [COLUMNS, *ROWS]]
    write_csv("sales.csv", rows, header=None, quoting=csv.QUOTE_ALL)
    return []


def without_a_header():
    write_csv("sales.csv", ROWS, header=None)
    return sets(data__csv=f"{{header: false, columns: {COLUMNS}}}")


def with_the_index_of_pandas():
    write_csv("sales.csv", [[i, *row] for i, row in enumerate(ROWS)], ["", *COLUMNS])
    return []


def with_unlabelled_rows():
    write_csv("sales.csv", [[9e9, 1, "west", 1, None], *ROWS])
    return []


@pytest.mark.parametrize(
    "save",
    [
        as_parquet,
        as_parquet_parts_of_mixed_types,
        as_a_glob,
        as_tsv,
        from_a_german_spreadsheet,
        from_a_german_spreadsheet_with_every_key,
        as_compressed_parts_of_which_one_is_empty,
        *(
            pytest.param(lambda n=name: in_encoding(n), id=name)
            for name in ("latin-1", "cp1252", "utf-16")
        ),
        *(
            pytest.param(lambda c=codec: in_parquet_with(compression=c), id=codec)
            for codec in ("brotli", "lz4", "zstd")
        ),
        pytest.param(
            lambda: rewrite(lambda text: b"Sales in 2026\nAll shops,,,,\n\n" + text), id="title"
        ),
        quoted_and_padded,
        without_a_header,
        with_unlabelled_rows,
        with_the_index_of_pandas,
        pytest.param(
            lambda: rewrite(lambda text: text.replace(b",north", b', "north"', 9)),
            id="a space before quotes",
        ),
        pytest.param(lambda: rewrite(gzip.compress, "sales.csv.gz"), id="gzip"),
        pytest.param(lambda: rewrite(bz2.compress, "sales.csv.bz2"), id="bzip2"),
        pytest.param(lambda: rewrite(lambda text: b"\xef\xbb\xbf" + text.rstrip()), id="bom"),
        pytest.param(
            lambda: rewrite(lambda text: b"\n" + text.replace(b"\n", b"\n\n")), id="blank lines"
        ),
        pytest.param(
            lambda: rewrite(lambda text: text.replace(b"\n", b",\r")), id="trailing commas"
        ),
    ],
)
def test_the_same_model(save):
    clean = report("train", "sold.yaml", "--state", "clean")
    assert report("train", "sold.yaml", *save())["digest"] == clean["digest"]


def test_statistics_are_those_of_the_training_rows():
    write_csv("later.csv", [[1e6, 1e6, "west", 1e6, "no"], [1, 1, "west", None, "no"]])
    plan = report(
        "check", "price.yaml", *sets(data__validation_split=0, data__validation="later.csv")
    )
    assert (plan["rows"], plan["validation_rows"], plan["unlabelled_rows"]) == (1001, 1, 1)
    _, age, shop = plan["features"]
    ages = [row[1] for row in ROWS if row[1] is not None]
    assert (age["mean"], age["scale"]) == pytest.approx((np.mean(ages), np.std(ages)), rel=1e-6)
    assert age["missing_rows"] == 1001 - len(ages)
    shops = [row[2] for row in ROWS]
    assert shop["values"] == sorted(set(shops), key=lambda name: (-shops.count(name), name))
    assert plan["label"]["offset"] == pytest.approx(np.mean([row[3] for row in ROWS]))


def test_split_off_rows_are_left_out_of_the_statistics():
    # Each row has a bit of its own, so the mean says which rows it is over.
    write_csv("sales.csv", [[2**i, 1, "north", i, "no"] for i in range(16)])
    plan = report("check", "price.yaml", *sets(data__validation_split=0.5))
    assert plan["rows"] == 8
    assert int(plan["features"][0]["mean"] * 8).bit_count() == 8


@pytest.mark.parametrize(
    ("keys", "feature_scale", "label_is_scaled"),
    [
        ({"data__divide_by": 255}, 255, True),
        ({"data__standardize": "false"}, 1, True),
        ({"data__standardize": "false", "data__standardize_label": "false"}, 1, False),
        ({"data__standardize": "false", "model__1__dense__activation": "relu"}, 1, False),
    ],
)
def test_scaling_keys(keys, feature_scale, label_is_scaled):
    plan = report("check", "price.yaml", *sets(**keys))
    assert (plan["features"][0]["offset"], plan["features"][0]["scale"]) == (0, feature_scale)
    assert (plan["label"]["scale"] != 1) == label_is_scaled


def test_numbers_as_categories_agree_between_formats():
    pq.write_table(table().set_column(1, "age", table()["age"].cast(pa.float64())), "sales.parquet")
    from_csv, from_parquet = (
        report(
            "check",
            "sold.yaml",
            *sets(data__categorical="age", data__train=name, data__min_category_rows=1),
        )["features"][1]
        for name in ("sales.csv", "sales.parquet")
    )
    assert from_csv == from_parquet
    assert sorted(map(int, from_csv["values"])) == list(range(60))


def test_quoted_line_breaks_across_blocks():
    write_csv("sales.csv", [[*row, "line\n" * 2000] for row in ROWS], [*COLUMNS, "note"])
    assert report("check", "sold.yaml", *sets(data__ignore="[price, note]"))["rows"] == 801


def test_an_unusable_type_matters_only_if_it_is_used():
    pq.write_table(
        table().add_column(0, "tags", pa.array([[{"a": 1, "b": 2}]] * 1001)), "sales.parquet"
    )
    job = ["check", "sold.yaml", *sets(data__train="sales.parquet")]
    assert 'column "tags": cannot use its type' in refusal(*job)
    assert (
        report(*job, *sets(data__ignore="[price, tags]"))["features"]
        == report("check", "sold.yaml")["features"]
    )


@pytest.mark.parametrize("save", [as_parquet, lambda: rewrite(gzip.compress, "sales.csv.gz")])
def test_a_truncated_file_is_named(save):
    keys = save()
    file = Path(keys[0].rsplit("=")[-1])
    file.write_bytes(file.read_bytes()[:-100])
    assert f"cannot read {file.resolve()}" in refusal("check", "sold.yaml", *keys)


@pytest.mark.parametrize("file", ["sales.csv", "sales.parquet"])
def test_a_number_that_marks_a_gap_is_matched_by_value(file):
    clean = report("check", "sold.yaml")["features"]
    marked = [[size, -999.0 if age is None else float(age), *rest] for size, age, *rest in ROWS]
    write_csv("sales.csv", marked)
    pq.write_table(table(marked), "sales.parquet")
    assert (
        report("check", "sold.yaml", *sets(data__train=file, data__csv__missing=-999))["features"]
        == clean
    )


def test_a_class_may_be_spelled_like_a_gap():
    write_csv(
        "sales.csv",
        [[*row[:4], "NA" if row[4] == "yes" else "EU"] for row in ROWS]
        + [[1, 1, "north", 1, "AS"]],
    )
    job = [
        "check",
        "sold.yaml",
        *sets(
            data__classes="[NA, EU, AS]",
            loss="cross_entropy",
            metrics="accuracy",
            model__2__dense__units=3,
        ),
    ]
    assert "data.csv.not_missing" in refusal(*job)
    assert report(*job, *sets(data__csv__not_missing="NA"))["unlabelled_rows"] == 0


def test_a_path_through_a_link_leads_where_the_shell_goes():
    Path("elsewhere/inner").mkdir(parents=True)
    Path("link").symlink_to("elsewhere/inner")
    write_csv("elsewhere/sales.csv", ROWS[:100])
    assert report("check", "sold.yaml", *sets(data__train="link/../sales.csv"))["rows"] == 80


def test_check_says_what_a_file_settled():
    from_a_german_spreadsheet()
    assert '{"delimiter":";","decimal":",","skip_rows":1}' in lockstep("check", "sold.yaml").stdout


def test_commas_that_may_group_thousands_are_not_taken_for_decimal_marks():
    write_csv(
        "sales.csv",
        [[f"{1 + i % 9},{100 + i % 800}", *row[1:3], 1, row[4]] for i, row in enumerate(ROWS)],
        delimiter=";",
    )
    assert "data.csv.decimal" in refusal("check", "sold.yaml")


def test_a_row_of_data_that_holds_the_labels_name_is_no_header():
    write_csv("sales.csv", [*ROWS[:3], [*ROWS[3][:4], "sold"], *ROWS], header=None)
    assert "data.csv.header: false" in refusal("check", "sold.yaml")


def test_points_that_may_group_thousands_are_not_taken_for_decimal_marks():
    write_csv(
        "sales.csv",
        [[f"{1 + i % 9}.{100 + i % 800}", *row[1:3], 1, row[4]] for i, row in enumerate(ROWS)],
        delimiter=";",
    )
    assert "may be a decimal mark or group thousands" in refusal("check", "sold.yaml")
    assert report("check", "sold.yaml", *sets(data__csv__decimal="."))["features"][0]["mean"] < 10


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n\r\n"])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(ending):
    rows = [[size, age, "north", *rest] for size, age, _, *rest in ROWS]
    rows[10][2], rows[13][2] = '"north', 'north"'
    write_csv("sales.csv", rows, quoting=csv.QUOTE_NONE, quotechar=None, lineterminator=ending)
    assert 'column "shop": a quote opens here' in refusal("check", "sold.yaml")
    job = ["check", "sold.yaml", *sets(data__validation_split=0)]
    assert report(*job, *sets(data__csv__quoting="false"))["rows"] == 1001
    assert report(*job, *sets(data__csv__multiline="true"))["rows"] == 998


@pytest.mark.parametrize(
    ("name", "expected"), [("klingon", "is unknown"), ("ascii", "it is not ascii text")]
)
def test_a_wrong_encoding(name, expected):
    assert expected in refusal("check", "sold.yaml", *sets(data__csv__encoding=name))
