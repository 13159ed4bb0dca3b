"""The five stages from a movie to its results, which every interface shares.

Each stage copies the ``cells.h5`` of the one before, and adds its own part; if ``previous`` and
``out`` are the same file, it adds to it in place. Each has a module of its own, so that the
workflow reruns a stage only when its own code changes.
"""
