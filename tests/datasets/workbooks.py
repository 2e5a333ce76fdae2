"""Write the smallest .xlsx that a reader accepts."""

import zipfile
from html import escape

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _cell(value):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c><v>{value}</v></c>"


def write_workbook(path, **sheets):
    with zipfile.ZipFile(path, "w") as book:
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(_cell, row))}</row>" for row in rows)
            book.writestr(f"xl/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{RELATION}"><sheets>{listed}</sheets></workbook>',
        )
        for file, targets in (
            ("_rels/.rels", [("book", "officeDocument", "xl/workbook.xml")]),
            ("xl/_rels/workbook.xml.rels", [(n, "worksheet", f"{n}.xml") for n in sheets]),
        ):
            links = "".join(
                f'<Relationship Id="{name}" Type="{RELATION}/{kind}" Target="{target}"/>'
                for name, kind, target in targets
            )
            book.writestr(file, f"<Relationships>{links}</Relationships>")
