"""A self-contained web page of a recording's cells."""
