"""Deconvolve traces one by one."""
