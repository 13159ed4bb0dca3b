"""One offline web page of a study: its figures, tables, settings and failures."""
