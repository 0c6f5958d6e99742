"""Each mistake exits with 2 before training, and names its place and its fix."""

from pathlib import Path

import pytest
from harness import COLUMNS, lockstep, refusal, sales, sets, write_csv


@pytest.mark.parametrize("command", ["train", "check"])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "batch_size",
            "batchsize",
            ["sold.yaml:13: batchsize: unknown key", 'did you mean "batch_size"'],
        ),
        (
            "sales.csv",
            "sale.csv",
            [
                "sold.yaml:2: data.train: there is no file",
                'did you mean "sales.csv"',
                '"price.yaml"',
            ],
        ),
        ("sales.csv", "wasb://bucket/sales.csv", ["sold.yaml:2", "mounted"]),
        (
            "label: sold",
            "label: solt",
            [
                "sold.yaml:3: data.label",
                'did you mean "sold"',
                '"size", "age", "shop", "price", "sold"',
            ],
        ),
        ("[price]", "[cost]", ["sold.yaml:4: data.ignore", 'no column "cost"']),
        ("[price]", "[price, size, age, shop]", ["no column is left"]),
        ("split: 0.2", "split: 0.0001", ["sold.yaml:5", "leaves none for validation"]),
        (
            "- dropout: {rate: 0.25}",
            "- max_pooling2d",
            ["sold.yaml:8: model[1].max_pooling2d", "gets [12]"],
        ),
        ("label: sold", "label: shop", ["sold.yaml:10: loss", "use cross_entropy with 3 outputs"]),
        (
            "epochs: 3",
            "early_stopping: {monitor: val_mae}",
            ["sold.yaml:15", "never computed", "val_auc"],
        ),
    ],
)
def test_a_mistake_in_the_job(command, old, new, expected):
    job = Path("sold.yaml")
    job.write_text(job.read_text().replace(old, new))
    message = refusal(command, job)
    for part in expected:
        assert part in message


def test_fewer_outputs_than_classes():
    shops = sets(
        data__label="shop", loss="cross_entropy", metrics="accuracy", model__2__dense__units=2
    )
    message = refusal("train", "sold.yaml", *shops)
    assert 'sold.yaml:9: model[2]: has 2 outputs, but the column "shop" has 3 classes' in message


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("absent/model", "No such file"),
        (".", "Is a directory"),
        ("sales.csv/model", "Not a directory"),
        ("sales.csv", "would destroy an input"),
        ("sold.yaml", "would destroy an input"),
    ],
)
def test_an_output_that_cannot_be_written(output, expected):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert expected in refusal("train", "sold.yaml", "-o", output)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            "tbc",
            '"tbc" is not a number; correct it, list it under data.csv.missing, or '
            "name the column under data.categorical",
        ),
        ("1,5", "data.csv.decimal"),
        ("inf", "not a finite float32 number"),
        ("\033[2J", r'"\x1b[2J"'),
    ],
)
def test_a_stray_word_among_numbers(value, expected):
    rows = sales(1001)
    rows[700][0] = value
    write_csv("sales.csv", [[], *rows])
    message = refusal("train", "sold.yaml")
    assert 'sales.csv, row 703, column "size"' in message
    assert expected in message


def test_a_numeric_column_that_is_mostly_one_word():
    write_csv(
        "sales.csv",
        [[row[0] if i % 4 == 0 else "unknown", *row[1:]] for i, row in enumerate(sales(200))],
    )
    assert '"unknown" is not a number' in refusal("check", "sold.yaml")
    assert (
        "gaps filled" in lockstep("check", "sold.yaml", *sets(data__csv__missing="unknown")).stdout
    )


def test_a_column_of_ids():
    write_csv("sales.csv", [[*row, f"id{i}"] for i, row in enumerate(sales(200))], [*COLUMNS, "id"])
    message = refusal("check", "sold.yaml")
    assert '"id" has a different value in nearly every row' in message
    assert "data.ignore, or under data.text" in message


def test_a_validation_label_that_training_never_saw():
    write_csv("later.csv", [[1, 2, "north", 3, "yess"]])
    message = refusal(
        "train", "sold.yaml", *sets(data__validation_split=0, data__validation="later.csv")
    )
    assert 'later.csv, row 2, column "sold": the label "yess"' in message
    assert 'did you mean "yes"' in message


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda text: b"", "has no rows"),
        (lambda text: text.splitlines()[0], "no row has a value"),
        (lambda text: text.split(b"\n", 1)[1], "data.csv.header: false"),
        (lambda text: b"Sales in 2026\n" * 30 + text, "data.csv.skip_rows"),
        (
            lambda text: text.replace(b",", b";").replace(b"sold", b"gone"),
            'data.csv.delimiter: ";"',
        ),
        (lambda text: text.decode().encode("cp1252"), "not UTF-8"),
        (lambda text: text.decode().encode("utf-16"), "not UTF-8"),
        (lambda text: text + b"1,2\n", "row 1003: has 2 values where the first row has 5"),
        (
            lambda text: text + b'1,2,north,3,"yes\n1,2,north,3,no\n',
            "row 1003: a quote opens and never closes",
        ),
        (lambda text: text + b'1,"' + b"x" * (13 << 20), "longer than the limit"),
        (lambda text: text.replace(b"age", b"size", 1), 'more than one column named "size"'),
        (lambda text: b"PK\3\4" + text, "Excel"),
    ],
)
def test_a_file_that_cannot_be_read_as_it_is(damage, expected):
    data = Path("sales.csv")
    data.write_bytes(damage(data.read_bytes()))
    assert expected in refusal("check", "sold.yaml")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["trian"],
        ["train"],
        ["train", "absent.yaml"],
        ["train", "sold.yaml", "--workers", "0"],
        ["train", "sold.yaml", "--device", "tpu"],
    ],
)
def test_bad_usage(arguments):
    assert refusal(*arguments)


@pytest.mark.parametrize(
    "notation",
    ["{}%%", "${}.50.0", "{},00,0", "({}", "{}+", "€{} $", "{}.5 kg"],
)
def test_numbers_in_an_unknown_notation_do_not_become_categories(notation):
    write_csv(
        "sales.csv", [[notation.format(i % 40), *row[1:]] for i, row in enumerate(sales(200))]
    )
    assert 'row 2, column "size"' in refusal("check", "sold.yaml")


def test_names_for_the_columns_do_not_cost_the_first_row():
    write_csv("sales.csv", sales(200), header=None)
    assert "data.csv.header: false" in refusal(
        "check", "sold.yaml", *sets(data__csv__columns=COLUMNS)
    )


def test_a_last_activation_that_cannot_reach_the_label():
    assert "values from 0 to 1" in refusal(
        "check", "price.yaml", *sets(model__1__dense__activation="sigmoid")
    )


def test_a_model_does_not_replace_some_other_table():
    assert "no .csv file" in refusal("train", "sold.yaml", "-o", write_csv("other.csv", []))
