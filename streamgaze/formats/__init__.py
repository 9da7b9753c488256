"""Recordings on disk, a file a format. `devices` says what the data means."""

from streamgaze.formats.cells import parse_number
from streamgaze.formats.detect import is_recording, is_study, read, read_with
from streamgaze.formats.lists import read_table
from streamgaze.formats.writing import spreadsheet_text, write_table

__all__ = [
    "is_recording",
    "is_study",
    "parse_number",
    "read",
    "read_table",
    "read_with",
    "spreadsheet_text",
    "write_table",
]
