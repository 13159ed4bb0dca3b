"""CHOMP itself: a greedy pursuit of cumulants."""
