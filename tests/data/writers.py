"""Writes a table in each format, with that format's own library."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx", "csv.gz", "jsonl.gz")


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for row in sheet.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # Or else "=1" would be a formula.
    workbook.save(path)
    return path


def write_table(path, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    kind = path.suffixes[0]
    if kind == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif kind == ".xlsx":
        write_workbook(path, data=[header, *rows])
    else:
        text = {
            ".jsonl": "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records),
            ".json": json.dumps(records, indent=1),
            ".csv": delimited([header, *rows]),
            ".tsv": delimited([header, *rows], delimiter="\t"),
        }[kind]
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def resavings(rows):
    """The same rows as CSV text, in the ways that spreadsheets and people save them."""
    width = len(rows[0])
    return {
        "clean": delimited(rows, lineterminator="\n"),
        "bom and crlf": "\ufeff" + delimited(rows),
        "old mac": delimited(rows, lineterminator="\r"),
        "semicolons": delimited(rows, delimiter=";"),
        "separator hint": "sep=;\n" + delimited(rows, delimiter=";"),
        "tabs": delimited(rows, delimiter="\t"),
        "all quoted": delimited(rows, quoting=csv.QUOTE_ALL),
        "spaces": delimited([[f" {cell.replace(' ', chr(0xA0))}  " for cell in row] for row in rows]),
        "empty rows": delimited([part for row in rows for part in ([], row, [""] * width)]),
        "title": delimited([["My table, second try"], [], *rows]),
        "padded title": delimited([["My table"] + [""] * (width - 1), *rows], delimiter=";"),
        "margins": delimited([["", *row, "", ""] for row in rows]),
    }
