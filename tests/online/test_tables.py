import re
import zipfile

import fsspec
import numpy as np
import pandas as pd
import pytest

from coinbet.errors import UserError
from coinbet.online.tables import DataOptions, load
from coinbet.online.tables.files import BATCH_ROWS

CLEAN = "size,age,price\n1.5,10,100\n-2,20,250.5\n3e2,30,300\n"
FEATURES, TARGETS = [[1.5, 10], [-2, 20], [300, 30]], [100, 250.5, 300]


@pytest.fixture
def read(tmp_path):
    def read(content, name="houses.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        [table] = load(DataOptions(path, **{"target": "price", **options}))
        return table

    return read


def assert_clean(table):
    assert (table.features.tolist(), table.targets.tolist()) == (FEATURES, TARGETS)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": "\ufeff" + CLEAN,
    "empty rows": CLEAN.replace("100\n", "100\n\n  \n,,\n") + "\n\n",
    "title": "Houses\n\n" + CLEAN,
    "padded title that names the target": "Price,,\n,,\n" + CLEAN,
    "title with more commas than the table": 'Houses, 1990, "West", v2\n' + CLEAN.replace(",", ";"),
    "title with the target between commas": "Houses, price, 1990, West\n" + CLEAN,
    "title as wide as a header of years": "Sales, by year, West\n2019;2020;price\n"
    + CLEAN.partition("\n")[2].replace(",", ";"),
    "many empty rows on top": ",,\n" * 60 + CLEAN,
    "quoted empty rows": CLEAN + '""\n"",""\n',
    "all at once": "\ufeffHouses\r\n\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n\r\n"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "a plus sign": CLEAN.replace("10,", "+10,"),
    "one label throughout": CLEAN.replace("\n", ",ok\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(read, form):
    assert_clean(read(SAME[form]))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressed_files(read, tmp_path, suffix):
    with fsspec.open(tmp_path / f"a.tsv.{suffix}", "wt", compression="infer") as file:
        file.write(SAME["all at once"])
    assert_clean(table := read(None, f"a.tsv.{suffix}"))
    assert table.name == "a"


def test_a_zipped_folder_gives_its_first_file(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.mkdir("data")
        archive.writestr("data/a.csv", CLEAN)
    assert_clean(read(None, "a.zip"))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("size, m2;price\n1,5;3\n4,5;6\n", ["size, m2"]),
        ("town, state\tprice\nYork, NY\t3\nBo, ME\t6\n", ["town, state=Bo, ME"]),
        ('"size\n(m2)",price\n1,3\n2,6\n', ["size\n(m2)"]),
    ],
)
def test_a_name_may_hold_another_separator_or_a_line_break(read, content, names):
    table = read(content, decimal="comma")
    assert (table.feature_names[:1], table.targets.tolist()) == (names, [3, 6])


def test_a_label_like_the_target_does_not_replace_the_header(read):
    for end in ("\n", ",\n"):
        table = read("kind,price\n" + f"price,low{end}cost,high{end}")
        assert (table.feature_names, table.classes) == (
            ["kind=cost", "kind=price"],
            ["low", "high"],
        )


def test_a_name_is_not_a_pattern(read):
    read(CLEAN.replace("100", "7"), "h1.csv")
    assert_clean(read(CLEAN, "h[1]*.csv"))


def test_parquet_with_its_own_types(read, tmp_path):
    frame = pd.DataFrame(
        {
            "size": np.float32([1.5, 2]),
            "new": [True, False],
            "town": pd.Categorical(["b", "a"]),
            "price": [3, 4],
            "sold": pd.to_datetime(["2020-01-01", "2020-01-02"]),
            "tags": [[1], [2]],
        },
        index=["x", "y"],  # Stored as a column, and no feature.
    )
    frame.to_parquet(tmp_path / "a.parquet")
    table = read(None, "a.parquet", ignore=["sold", "tags"])
    assert table.features.tolist() == [[1.5, 1, 0, 1], [2, 0, 1, 0]]
    for ignored, refused in (("sold", "tags"), ("tags", "sold")):
        with pytest.raises(UserError, match=f"column '{refused}'"):
            read(None, "a.parquet", ignore=ignored)


def test_decimal_commas_when_asked_for(read):
    assert_clean(read(CLEAN.replace(",", ";").replace(".", ","), decimal="comma"))


def test_labels_become_indicators(read):
    table = read('town,zip,price\n"York,\nNew",02,1\nBath,2,2\nBath,NA,3\n', categorical="zip")
    assert table.feature_names == ["town=Bath", "town=York,\nNew", "zip=02", "zip=2", "zip=NA"]
    assert table.features.tolist() == [[0, 1, 1, 0, 0], [1, 0, 0, 1, 0], [1, 0, 0, 0, 1]]
    assert "'town' has 2 labels" in table.notes[0]


def test_missing_cells_are_dropped_or_filled_but_a_target_is_never_made_up(read):
    content = "size,town,price\n1,a,10\n#N/A,b,20\n5,,30\n99,a,\n3,b,40\n"
    dropped, filled = (read(content, missing=policy) for policy in ("drop", "mean"))
    assert dropped.targets.tolist() == [10, 40]
    assert filled.targets.tolist() == [10, 20, 30, 40]
    np.testing.assert_allclose(filled.features[1:3], [[3, 0, 1], [5, 1 / 3, 2 / 3]])
    assert "'price' is empty or NA in 1 of 5 rows, which are left out" in filled.notes[0]


MANY = "size,age,price\n" + "1,2,3\n" * (2 * BATCH_ROWS)
LABELS = [first + second for first in "bcdefghijkl" for second in "bcdefghijk"]
REFUSED = {
    "a word among numbers": (CLEAN.replace("20", "old"), "'age' has 'old' in data row 2"),
    "a word far down": (MANY + "1,old,3\n", f"'age' has 'old' in data row {2 * BATCH_ROWS + 1}"),
    "a number far down": (MANY.replace("2", "old") + "1,2,3\n", "'age' has 'old' in data row 1"),
    "an error cell": (CLEAN.replace("-2", "#DIV/0!"), "'size' has '#DIV/0!'"),
    "units": ("size,price\n5 kg,1\n6 kg,2\n", "'size' has '5 kg'"),
    "dates": ("day,price\n2020-01-01,1\n2020-01-02,2\n", "'day' has '2020-01-01'"),
    "decimal commas": ("size;price\n1,5;1\n2,5;2\n", "'size' has '1,5'.*data.decimal"),
    "infinity": (CLEAN.replace("20", "inf"), "'age' has inf in data row 2"),
    "an empty cell": (CLEAN.replace("20", ""), "'age' is empty or NA .* data row 2"),
    "NaN": (CLEAN.replace("20", "NaN"), "'age' is empty or NA"),
    "an empty target": (CLEAN.replace("250.5", ""), "'price' is empty or NA"),
    "an empty column": ("size,age,price\n1,,2\n", "'age' has no value"),
    "a short row": (CLEAN + "1,2\n", "header has 3 cells, but data row 4 has 2: '1,2'"),
    "a long row": (CLEAN + "1,2,3,4\n", "data row 4 has 4"),
    "row names under no name": ('size,price\n"1",1,2\n"2",3,4\n', "data row 1 has 3"),
    "a long row far down": (MANY + "1,2,3,4\n", f"data row {2 * BATCH_ROWS + 1} has 4"),
    "two tables": ("size,price\n1,2\n\n" + CLEAN, "data row 2 has 3"),
    "a repeated header": (CLEAN + CLEAN, "'price' in data row 4"),
    "an index": (",size,price\n0,1,2\n", "no name.*data.ignore=column_1"),
    "free text": ("name,price\n" + ",1\n".join(LABELS) + ",1\n", "'name' has more than 100"),
    "a repeated name": ("price,size,price\n1,2,3\n", "more than one column is named 'price'"),
    "no such target": (CLEAN.replace("price", "cost"), "no column 'price'.*'size', 'age', 'cost'"),
    "a label like the target": ("size,kind\n1,price\n2,cost\n", "no column 'price'"),
    "only a target": ("price\n1\n2\n", "no column but the target"),
    "no header": ("1,2e3\n3,4\n", "no header"),
    "only a header": ("size,price\n", "no rows"),
    "nothing": ("", "no rows"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_what_could_be_misread_is_refused_by_name(read, fault):
    content, message = REFUSED[fault]
    with pytest.raises(UserError, match=f"houses.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "colour"}, r"no column 'colour' \(data.ignore\)"),
        ({"decimal": "comma"}, "'250.5'"),  # It could be 2505.
        ({"missing": "zero"}, "data.missing must be one of"),
        ({"name": "a.csv.gz"}, "cannot read .*a.csv.gz"),
        ({"name": "a.parquet"}, "cannot read .*a.parquet"),
    ],
)
def test_options_and_names_that_do_not_fit_the_file(read, options, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN, **options)


def test_folders_give_their_tables_under_distinct_names(tmp_path):
    for name in ("a.csv", "b.csv", "b.tsv", "notes.md", "._a.csv"):
        (tmp_path / name).write_text(CLEAN)
    names = [table.name for table in load(DataOptions(tmp_path, target="price"))]
    assert names == ["a", str(tmp_path / "b.csv"), str(tmp_path / "b.tsv")]
    with pytest.raises(UserError, match="no such file"):
        load(DataOptions("http://127.0.0.1/a.csv"))


def test_standardising_adds_a_bias_and_zeroes_a_constant(read):
    table = read("size,same,price\n" + "1,0.1,0\n5,0.1,0\n" * 3)
    assert table.design([1, 0], standardised=True).tolist() == [[1, 0, 1], [-1, 0, 1]]
    assert table.design([1], standardised=False).tolist() == [[5, 0.1, 1]]
