"""Describe a sweep's parts as plain data, each with a key: a digest of all that it depends on."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from chomp.studies.digests import digest, plain
from chomp.studies.provenance import Code
from chomp.studies.schema import Study, Sweep
from chomp.studies.task import Task, Variant

STEPS = "chomp.studies.steps:simulate"
_NUMPY = version("numpy")  # its random streams may change between releases


class Specs:
    """The scenes and methods of one sweep by their keys, as `chomp.studies.contract` takes them.

    ``functions`` gathers the import paths behind them all.
    """

    def __init__(self, study: Study, sweep: Sweep, task: Task, folder: Path, code: Code) -> None:
        self._study, self._sweep, self._task = study, sweep, task
        self._folder, self.code = folder, code
        self.scenes: dict[str, dict[str, Any]] = {}
        self.methods: dict[str, dict[str, Any]] = {}
        self.functions: set[str] = set()
        self._method_keys: dict[Variant, str] = {}

    def add_scene(self, scene: Variant) -> str:
        """Return the key of a scene."""
        # Defaults stay out of the seed, so that a new setting in a later release changes no data.
        stated = scene.model.model_dump(exclude_defaults=True, by_alias=True)
        if scene.name != next(iter(self._task.scenes)):
            stated["name"] = scene.name
        seed = digest([self._study.seed, self._sweep.task, plain(stated, lambda path: path.name)])
        is_simulated = scene.store or not scene.part.is_own
        more = {"seed": seed, "store": scene.store, "is_simulated": is_simulated}
        checks = [self._task.contract] if scene.part.is_own else []
        key, spec = self.describe(scene, *checks, **more)
        self.scenes.setdefault(key, spec)
        return key

    def add_method(self, method: Variant) -> str:
        """Return the key of a method."""
        if method not in self._method_keys:
            order = method.part.order(method.settings)
            reads = [self._task.cumulants.function] if order and self._task.cumulants else []
            more = {"order": order, "is_staged": bool(method.part.stages)}
            key, spec = self.describe(method, self._task.contract, *reads, **more)
            self._method_keys[method] = key
            self.methods.setdefault(key, spec)
        return self._method_keys[method]

    def describe(self, variant: Variant, *helpers: str, **more: Any) -> tuple[str, dict[str, Any]]:
        """Return the key and the spec of any part, which depends on ``helpers`` too."""
        part, settings = variant.part, variant.settings
        arguments = {
            key: value
            for key, value in settings.items()
            if key not in part.options and (key in variant.stated or not part.is_own)
        }
        options = {key: settings[key] for key in part.options} | dict(part.fixed)
        identity = partial(self.code.file, is_movie=not part.is_own)
        files = {str(path): identity(path) for path in self._files(variant, arguments)}
        functions = STEPS, part.function, *helpers
        self.functions.update(functions)
        given = {"function": part.function, "arguments": arguments, "options": options, **more}
        behind = [list(files.values()), self.code.digest(*functions), _NUMPY]
        key = digest([plain(given, identity), behind])
        named = {"name": variant.name, "label": variant.label, "is_own": part.is_own}
        return key, plain(given | named | {"settings": settings, "files": files})

    def _files(self, variant: Variant, arguments: dict[str, Any]) -> Iterator[Path]:
        """Yield the input files of a part. A user's may name one in any setting."""
        paths: list[Path] = []
        values = plain(variant.settings if variant.part.is_own else arguments, paths.append)
        yield from paths
        if variant.part.is_own:
            yield from self._sweep.depends_on
            for text in _texts(values):
                with suppress(OSError, RuntimeError):  # such as text too long for a name
                    if (path := self._folder / Path(text).expanduser()).is_file():
                        yield path


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
