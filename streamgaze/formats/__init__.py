"""Recordings on disk, a file a format. `devices` says what the data means."""

from streamgaze.formats.detect import read, read_with
from streamgaze.formats.sheet import parse_number, read_table
from streamgaze.formats.writing import spreadsheet_text, write_table

__all__ = ["parse_number", "read", "read_table", "read_with", "spreadsheet_text", "write_table"]
