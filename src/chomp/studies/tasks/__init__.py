"""The tasks that a sweep can name, a folder each.

In each, ``task.py`` lists the scenes and methods for planning, ``contract.py`` says how they are
called, ``scenes.py`` has the built-in scenes, and ``metric.py`` scores an answer.
"""
