"""Measure how the frames of a movie have moved, and which of them are flawed."""
