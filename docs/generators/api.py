"""Print docs/api.md from the docstrings of the names that `chomp` exports."""

import inspect
import re
import textwrap
from functools import cached_property

import chomp

INTRODUCTION = """\
# Python reference

Every name here comes from `import chomp`. The page is made from the docstrings by
`make reference`, so `help(chomp.deconvolve)` gives the same text."""
TOPICS = {
    "Sources of any shape": ("localisation",),
    "Spikes and events": ("deconvolution",),
    "Calcium movies": ("imaging", "recording"),
    "Simulation": ("simulation",),
    "Files and studies": ("io", "loading", "studies"),
}
LISTS = {"Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns"}


def as_markdown(docstring):
    """Turn numpydoc's sections into bold headings, and their entries into bullets."""
    docstring = docstring.replace("``", "`").replace("::\n", ":\n")
    opening, *pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    yield opening.strip()
    for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
        yield f"**{heading}**"
        entries = re.findall(r"^(\S.*)((?:\n+ .*)*)", text, re.MULTILINE)
        yield "\n".join(bullet(*entry) for entry in entries) if heading in LISTS else text.strip()


def bullet(term, meaning):
    name, _, shape = term.partition(" : ")
    head = f"- `{name}`" + (f", {shape}" if shape else "")
    return ": ".join(filter(None, [head, " ".join(meaning.split())]))


def call(name, function):
    """Write the signature without its annotations, which the docstring puts in words."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def members(kind):
    for name, member in inspect.getmembers(kind):
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if name[0] != "_" and inspect.isfunction(function) and function.__doc__:
            summary = " ".join(inspect.getdoc(function).partition("\n\n")[0].split())
            yield bullet(name if is_property else call(name, member), summary.replace("``", "`"))


def entry(name):
    item = getattr(chomp, name)
    yield f"### {name}"
    if not inspect.isclass(item):
        lines = textwrap.wrap(call(f"chomp.{name}", item), 92, subsequent_indent="    ")
        yield "\n".join(["```text", *lines, "```"])
    yield from as_markdown(inspect.getdoc(item))
    if inspect.isclass(item) and (listed := list(members(item))):
        yield "**Methods and properties**"
        yield "\n".join(listed)


paragraphs = [INTRODUCTION]
functions_first = sorted(chomp.__all__, key=lambda name: (name[0].isupper(), name))
topic_of = {package: topic for topic, packages in TOPICS.items() for package in packages}
for topic in TOPICS:
    paragraphs.append(f"## {topic}")
    for name in functions_first:
        if topic_of[getattr(chomp, name).__module__.split(".")[1]] == topic:
            paragraphs += entry(name)
print("\n\n".join(paragraphs))
