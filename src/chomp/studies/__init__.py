"""Sweeps: their settings, batches and scores."""
