"""Deconvolve states that are only measured mixed together."""
