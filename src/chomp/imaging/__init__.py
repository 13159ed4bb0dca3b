"""From a calcium movie to cells and their traces."""
