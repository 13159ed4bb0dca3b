"""Recover events with FCSS."""
