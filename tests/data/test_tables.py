import gzip
import json
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgreason import limits
from kgreason.data.tables import read_columns
from kgreason.errors import InputError
from tests.data.writers import FORMATS, resavings, write_table, write_workbook

COLUMNS = {"head": ["head", "subject"], "relation": ["relation"], "tail": ["tail", "object"]}
HEADER = list(COLUMNS)
ROWS = [["café", "AtLocation", "street, corner"], ["007", "IsA", 'a "spy"; male'], ["None", "IsA", "NA"]]


def triples(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [list(row) for row in zip(*read_columns(path, COLUMNS).values(), strict=True)]


cells = st.text("aZé猫07 ,;|\t\n\"'=\\\u2028", min_size=1, max_size=8).map(str.strip).filter(bool)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=5))
def test_any_text_survives_every_format(tmp_path_factory, suffix, rows):
    assert triples(write_table(tmp_path_factory.getbasetemp() / f"g.{suffix}", HEADER, rows)) == rows


@pytest.mark.parametrize("header", [[HEADER], [["Subject", "RELATION", "object"]], []])
@pytest.mark.parametrize("way", resavings(ROWS))
def test_a_resaved_file_reads_as_the_clean_one(tmp_path, way, header):
    assert triples(tmp_path / "g.csv", resavings(header + ROWS)[way]) == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", "weight,tail,head,relation\n1,b,a,r\nweight,tail,head,relation\n,d,c,r\n"),
        ("G.TSV", "a;r;b\nc;r;d"),
        ("g.txt", "a\tr\tb\nc\tr\td"),
        ("g.json", '[["a","r","b"],["c","r","d"]]'),
        ("g.jsonl", '["a","r","b"]\n\n["c","r","d"]'),
        ("g.json", '{"head":["a","c"],"relation":["r","r"],"tail":["b","d"]}'),
        ("g.json", '{"head":"a","relation":"r","tail":"b"}\n{"tail":"d","head":"c","relation":"r","x":1}'),
        ("g.json", '{"version":1,"triples":[["a","r","b"],["c","r","d"]]}'),
    ],
)
def test_other_arrangements(tmp_path, name, content):
    assert triples(tmp_path / name, content) == [["a", "r", "b"], ["c", "r", "d"]]


def test_unquoted_tab_separated_text_keeps_its_quotes(tmp_path):
    assert triples(tmp_path / "g.tsv", '"so" called\tr\t5" disk\n') == [['"so" called', "r", '5" disk']]


def test_a_concept_called_head_is_not_a_header(tmp_path):
    assert triples(tmp_path / "g.csv", "head,PartOf,body\ntail,PartOf,dog")[0] == ["head", "PartOf", "body"]


def test_json_numbers_keep_their_spelling(tmp_path):
    assert triples(tmp_path / "g.jsonl", '{"head":1.50,"relation":"r","tail":1e3}') == [["1.50", "r", "1e3"]]


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    workbook = openpyxl.Workbook()
    rows = [HEADER, [7, "r", 0.5], [1.5, "r", 12.0], [True, "r", datetime(2020, 1, 2)]]
    for row in rows:
        workbook.active.append(row)
    for cell, shape in {"A2": "000", "C2": "0%", "A3": "0.00"}.items():
        workbook.active[cell].number_format = shape
    workbook.save(tmp_path / "g.xlsx")
    assert triples(tmp_path / "g.xlsx") == [["007", "r", "50%"], ["1.50", "r", "12"], ["TRUE", "r", "2020-01-02"]]


def test_the_sheet_with_the_header_is_read_and_two_are_refused(tmp_path):
    assert triples(write_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=[["Title"], HEADER, *ROWS])) == ROWS
    with pytest.raises(InputError, match=r"several sheets.*'old', 'new'"):
        triples(write_workbook(tmp_path / "b.xlsx", old=[HEADER, *ROWS], new=[HEADER, *ROWS]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.csv", "Title\n\nhead,relation,tail\na,r,b\nc,,d", "row 5: the relation is empty"),
        ("g.csv", "head,relation,tail\na,r,b,c", "row 2 has more cells"),
        ("g.csv", "a,r,b\nc,r,d,e", "row 2 has more than the 3 cells"),
        ("g.csv", "a,r,b,1\nc,r,d,1", "row 1 .* neither a header"),
        ("g.csv", "from,relation,to\na,r,b", "row 1 .* neither a header"),
        ("g.csv", "head,relation,tail,Tail\na,r,b,c", "several columns called 'tail'"),
        ("g.csv", 'a,r,"b\nc,r,d\n', "quotation mark"),
        ("g.csv", "head,relation,tail\n", "no rows"),
        ("g.json", "", "no rows"),
        ("g.csv", "café,r,b".encode("cp1252"), "not UTF-8"),
        ("g.csv", "a,r,b".encode("utf-16"), "not UTF-8"),
        ("g.jsonl", '{"head":"a","relation":"r"}', "no tail column.*'object'"),
        ("g.jsonl", '{"head":"a","relation":"r","tail":["b"]}', "row 1: a list"),
        ("g.jsonl", '{"head":"a"}\n{"head":', "line 2.*not valid JSON"),
        ("g.jsonl", '{"head":"a"}\n3', "row 2: expected a JSON object"),
        ("g.json", "[" * 100_000, "nested too deeply"),
        ("g.csv.gz", gzip.compress(b"a,r,b\n" * 99, mtime=0)[:-9], "damaged"),
        ("g.parquet", "a,r,b", "damaged"),
        ("g.xlsx", "a,r,b", "damaged"),
        ("g.xls", "a,r,b", r"Save it as .*\.xlsx"),
        ("g.csv", None, "no file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        triples(tmp_path / name, content)


@pytest.mark.parametrize(
    ("limit", "value", "suffix"),
    [
        ("MAX_FILE_BYTES", 20_000, "csv"),
        *(("MAX_UNPACKED_BYTES", 20_000, suffix) for suffix in ("csv.gz", "xlsx", "parquet")),
        *(("MAX_ROWS", 200, suffix) for suffix in ("csv", "json", "jsonl", "xlsx", "parquet")),
    ],
)
def test_size_limits(tmp_path, monkeypatch, limit, value, suffix):
    path = write_table(tmp_path / f"g.{suffix}", HEADER, [["a" * 100, "r", "b"]] * 300)
    assert len(triples(path)) == 300
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit (is|of) {value:,}"):
        triples(path)


def test_records_that_share_no_keys_are_refused(tmp_path):
    with pytest.raises(InputError, match="different keys"):
        triples(tmp_path / "g.json", json.dumps([{f"k{i}": i} for i in range(limits.MAX_COLUMNS + 1)]))
