"""Documents that are made at run time."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def pdf(*pages, password=""):
    """Each page is its text."""
    writer, saved = PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    for text in pages:
        page, drawing = writer.add_blank_page(600, 800), DecodedStreamObject()
        shown = "".join(f"({line}) Tj 0 -12 Td " for line in text.split("\n"))
        drawing.set_data(f"BT /F 10 Tf 20 780 Td {shown}ET".encode())
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        page.replace_contents(drawing)
    if password:
        writer.encrypt(password)
    writer.write(saved)
    return saved.getvalue()
