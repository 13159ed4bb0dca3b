"""The steps of the tasks ``deconvolve``, ``compressed`` and ``chain``."""
