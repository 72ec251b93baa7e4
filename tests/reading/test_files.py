"""Files as people save them give the clean file's log, or a message that names the cause."""

import json
import os

import polars as pl
import pytest

import recproof as rp
from recproof.data.reading.loading import batches, load
from tests.helpers import day

HEADER = "user,item,time,price\n"
BODY = "1,007,2024-01-01,2.5\n2,Café,2024-01-02,1200\n3,B,2024-01-03,4\n"
CLEAN = HEADER + BODY
ROWS = [("1", "007", day(0), 2.5), ("2", "Café", day(1), 1200.0), ("3", "B", day(2), 4.0)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="log.csv", encoding="utf-8"):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb") as file:
        file.write(text.encode(encoding))
    return name


def rows_of(log):
    return log.events.select("user", "item", "time", "price").rows()


FORMS = {
    **{name: CLEAN.replace(",", name) for name in (";", "\t", "|", "::", " ", ", ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r")},
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": "\ufeff" + CLEAN,
    "header as words": " USER ID ,Item-Id,Time (UTC),Price\n" + BODY,
    "title": "Orders, by user, January\n\n" + CLEAN.replace(",", ";"),
    "padded details": "Report,Orders,,\nCustomer,ACME,,\nDate,2024-02-01,,\n,,,\n" + CLEAN,
    "blank rows": HEADER + "\n   \n,,,\n" + BODY + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "accents apart": CLEAN.replace("é", "e\u0301"),
    "backslash escapes": HEADER[:-1] + ",note\n" + BODY.replace("\n", ',"a \\"b\\", c"\n'),
    "tabs and bare quotes": (HEADER[:-1] + ",n\n" + BODY.replace("\n", ',"A" b\n')).replace(
        ",", "\t"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_log(form):
    log = rp.read(write(FORMS[form]))
    assert (rows_of(log), log.set_aside) == (ROWS, {})


def test_rows_that_are_no_part_of_the_table_are_counted():
    ending = "---,---,---,---\n=====\nTotal,,,1206.5\nTotal,3\nExported by Ann\n"
    log = rp.read(write(CLEAN + HEADER + ending))
    assert rows_of(log) == ROWS
    assert log.set_aside == {"repeated header": 1, "separator row": 2, "total row": 2, "note": 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("4,C,2024-01-04", "3 cells where the table has 4: log.csv, line 7"),
        ("4,C,2024-01-04,1,5", "5 cells where the table has 4: log.csv, line 7"),
        ("4;C;2024-01-04;1", "1 cell where the table has 4: log.csv, line 7"),
        ("\n".join("x" * 11), "1 cell where the table has 4: log.csv, line 17"),
        ('4,"C,2024-01-04,1\n5,D,2024-01-05,1', "quote is left open.*line 7"),
        ("4,C,2024-02-30,1", r"'2024-02-30' \(log.csv, line 7, column time\)"),
        ('4,"C\nD",2024-01-04,1\n5,C,2024-01-04,free', r"'free' \(log.csv, line 9, column price\)"),
        ("4,C,2024-01-04," + "9" * 2_000_001, "limit of 2,000,000 bytes: log.csv, line 7"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named(line, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read(write(f"Orders\n{CLEAN}\n{line}\n"))


def test_a_bad_line_far_down_is_not_lost():
    with pytest.raises(rp.InputError, match="line 30,002"):
        rp.read(write(HEADER + BODY * 10_000 + "4,C\n" + BODY))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("before", [0, 2_000])
def test_other_bytes_need_their_encoding(encoding, before):
    write(HEADER + "3,B,2024-01-03,4\n" * before + BODY, encoding=encoding)
    with pytest.raises(rp.InputError, match="--encoding"):
        rp.read("log.csv")
    assert rows_of(rp.read("log.csv", encoding=encoding))[:3] == ROWS


@pytest.mark.parametrize("body", [BODY, "ann,jam\nbob,tea\ncy,order\n"])
def test_without_a_header_the_columns_go_by_number_and_no_row_is_lost(body):
    with pytest.raises(rp.InputError, match="--user"):
        rp.read(write(body))
    assert len(rp.read("log.csv", user=1, item=2)) == 3


def test_the_layouts_of_movielens_need_no_flags():
    movies = write('01::"Up", Up (2009)::Comedy|Drama\n02::Ran (1985)::\n', "movies.dat")
    log = rp.read(write("1::01::7::1704067200\n", "ratings.dat"), items=movies)
    assert log.events.rows() == [("1", "01", day(0), 7.0)]
    assert sorted(log.items.rows()) == [
        ('"Up", Up (2009)', ["Comedy", "Drama"]),
        ("Ran (1985)", None),
    ]


def test_a_folders_files_may_differ_in_order_dialect_and_spelling():
    write(HEADER + "1.0,007,2024-01-01,2.5\n", "logs/a.csv")
    write("Price;Time;Item;User\n1200;2024-01-02;Café;2\n", "logs/b [1].csv")
    write("Title\n" + HEADER + "3,B,2024-01-03,4\n", "logs/part-00002")
    for name, text in {
        "_SUCCESS": "",
        "README.txt": "Notes",
        "empty.csv": "",
        "c.csv": HEADER,
    }.items():
        write(text, f"logs/{name}")
    assert rows_of(rp.read("logs")) == ROWS
    write("user,item,time\n4,C,2024-01-04\n", "logs/d.csv")
    with pytest.raises(rp.InputError, match=r"(?s)differ in their columns.*d\.csv"):
        rp.read("logs")


def test_partition_folders_are_columns():
    for user, item, time, price in ROWS:
        os.makedirs(folder := f"logs/date={time:%Y-%m-%d}")
        pl.select(user=pl.lit(user), item=pl.lit(item), price=price).write_parquet(f"{folder}/0")
    assert rows_of(rp.read("logs")) == ROWS


def test_json_and_arrow_files():
    records = [{"user": {"id": u}, "item": i, "time": str(t), "price": p} for u, i, t, p in ROWS]
    lines = "\n".join(map(json.dumps, records))
    pl.DataFrame(records).write_ipc("log.arrow")
    for name in (write(lines, "log.jsonl"), write(json.dumps(records), "log.json"), "log.arrow"):
        assert rows_of(rp.read(name)) == ROWS
    with pytest.raises(rp.InputError, match=r"not JSON: log\.jsonl, line 4"):
        rp.read(write(lines + '\n{"user": ', "log.jsonl"))
    with pytest.raises(rp.InputError, match=r"log\.jsonl, line 2, column price"):
        rp.read(write(lines.replace("1200.0", '"free"'), "log.jsonl"))


def test_a_workbook_is_read_like_a_text_file():
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        for name, last in (("Good", ["Total", None, None, 9]), ("Bad", [4, "C", "soon", 1])):
            sheet = book.add_worksheet(name)
            cells = [(int(user), *rest) for user, *rest in ROWS]
            for place, row in enumerate([["Orders"], [], HEADER[:-1].split(","), *cells, last], 1):
                sheet.write_row(place, 1, row)
    assert rows_of(rp.read("book.xlsx#Good")) == rows_of(rp.read("book.xlsx", sheet="Good")) == ROWS
    with pytest.raises(rp.InputError, match="several sheets: Good, Bad"):
        rp.read("book.xlsx")
    with pytest.raises(rp.InputError, match=r"'soon' \(book\.xlsx, line 8, column time\)"):
        rp.read("book.xlsx#Bad")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", b""),
        ("log.csv", b" \n\n"),
        ("log.csv", HEADER.encode()),
        ("log.csv", bytes(range(256))),
        ("log.csv", b"\0" * 100),
        ("log.csv.gz", b"user,item\n"),
        ("log.parquet", b"PAR1 cut short"),
        ("log.zip", b"PK\x03\x04 cut short"),
        ("log.json", b'[{"user": 1'),
    ],
    ids=str,
)
def test_a_broken_file_is_an_input_error(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(rp.InputError, match=name):
        rp.read(name)


def test_batches_add_up_to_the_table():
    whole = load(write(HEADER + BODY * 3_000 + "Total,9\n"), "")
    whole.table.write_parquet("log.parquet")
    for name in ("log.parquet", "log.csv"):
        parts = list(batches(name, "", rows=2_000))
        assert len(parts) > 1
        assert pl.concat(part.table for part in parts).equals(whole.table)
    assert parts[-1].set_aside == whole.set_aside == {"total row": 1}
