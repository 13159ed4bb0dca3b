"""The task ``localise``: find the sources in a series of frames."""
