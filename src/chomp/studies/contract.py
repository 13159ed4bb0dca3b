"""How scenes, methods and metrics are called. Ours and users' are plain functions alike.

A part comes as plain data: its ``name``, the import path of its ``function``, the ``arguments``
for that, the ``options`` that its task acts on, and whether it ``is_own``.
"""

import inspect
import numbers
import random
import zlib
from collections import UserDict
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache, cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from chomp.studies.digests import trial_seed
from chomp.studies.store import Record, is_storable

Spec = Mapping[str, Any]


class BrokenContractError(ValueError):
    """A part returned something other than what its task expects."""


class Later:
    """A value, such as frames, that is made only if it is used."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def value(self) -> Any:
        return self._make()

    def __repr__(self) -> str:
        return "<made when used>"


class LazyDict(UserDict[str, Any]):
    """A dictionary that gives the value of a `Later` in its place."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self.data = dict(getattr(values, "data", values) or {})

    def __getitem__(self, key: str) -> Any:
        value = self.data[key]
        return value.value if isinstance(value, Later) else value

    def private(self) -> "LazyDict":
        """Return a copy whose values can be changed with no harm to these."""
        return LazyDict({key: Later(partial(self._copy_of, key)) for key in self})

    def _copy_of(self, key: str) -> Any:
        return deepcopy(self[key])


class Contract:
    """What a task's parts take and return. Each task has a subclass.

    Attributes
    ----------
    scene_keys
        What a scene must return.
    data
        Those of them that are a method's first arguments.
    keywords
        What else a user's method is given, if it names them.
    answer
        The key of the array that a method must return.
    kept
        What is kept besides, if a method returns an object with such attributes.
    """

    scene_keys: tuple[str, ...]
    data: tuple[str, ...]
    keywords: tuple[str, ...] = ()
    answer: str
    kept: tuple[str, ...] = ()

    def check_truth(self, truth: LazyDict) -> None:
        """Put what a user's scene returned into its usual form, or raise `BrokenContractError`."""
        raise NotImplementedError

    def checked_answer(self, answer: Any, data: Any, truth: LazyDict) -> np.ndarray:
        """Return the answer to the first argument ``data``, or raise `BrokenContractError`."""
        raise NotImplementedError

    def told(self, truth: LazyDict, options: Spec) -> dict[str, Any]:
        """Return all that a method may know besides its data."""
        return {key: truth[key] for key in self.keywords}

    def attributes(self, result: Any) -> Record:
        """Return what is kept of an object that a method returned."""
        return {key: getattr(result, key) for key in self.kept if hasattr(result, key)}

    def solve(self, method: "Method", cumulants: Record | None) -> Record:
        """Run a method on one trial, given the stored cumulants if it reads them."""
        return method.run(*(method.truth[key] for key in self.data))

    def timed_call(self, method: "Method") -> Callable[[], Any]:
        """Return the call that takes a method from the data to its answer."""
        return method.bound(*(method.truth[key] for key in self.data))

    def read_answer(self, path: Path) -> Mapping[str, Any]:
        """Return the answer of a method that is a chain of rules, from its last file."""
        raise NotImplementedError


def as_array(key: str, value: Any, expected: str, fits: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Return an array of numbers that ``fits``, or say what was ``expected`` under this key."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise BrokenContractError(f"{key!r} as a {type(value).__name__}; expected {expected}")
    if not fits(array):
        got = f"of shape {array.shape}" if array.ndim else f"= {value}"
        raise BrokenContractError(f"{key!r} {got}; expected {expected}")
    return array


def as_positive(key: str, value: Any) -> float:
    """Return one positive number, or say that one was expected under this key."""
    return float(as_array(key, value, "a positive number", lambda x: x.ndim == 0 and x > 0))


def as_locations(value: Any, n_dims: int) -> np.ndarray:
    """Return finite locations as ``(n, n_dims)``, or say that those were expected."""

    def fits(x: np.ndarray) -> bool:
        is_shaped = x.size == 0 or x.shape[1:] == (n_dims,) or x.ndim == n_dims == 1
        return is_shaped and x.dtype != bool and bool(np.isfinite(x).all())

    expected = f"finite numbers of shape (n, {n_dims})"
    return as_array("locations", value, expected, fits).reshape(-1, n_dims)


@cache
def _function(path: str) -> tuple[Callable[..., Any], frozenset[str], bool]:
    """Return a function, the names of its parameters, and whether it takes any others."""
    function = resolve_name(path)
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return function, frozenset(parameters), takes_any


def _seed_globally(seed: int) -> None:
    """Make a user's function repeat even if it draws from the global generators."""
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)


def seed_of(rng: np.random.Generator) -> int:
    """Return the trial's seed, for a simulator that takes one in place of a generator."""
    return rng.bit_generator.seed_seq.entropy  # type: ignore[attr-defined]


def make_truth(contract: Contract, scene: Spec, trial: int) -> LazyDict:
    """Run a scene, which gives the same in every job."""
    function, parameters, _ = _function(scene["function"])
    seed = trial_seed(scene["seed"], trial)
    arguments = ({"trial": trial} if "trial" in parameters else {}) | scene["arguments"]
    if not scene["is_own"]:
        return LazyDict(function(np.random.default_rng(seed), **arguments))
    _seed_globally(seed)
    returned = function(np.random.default_rng(seed), **deepcopy(arguments))
    try:
        keys = ", ".join(contract.scene_keys)
        if not isinstance(returned, Mapping):
            raise BrokenContractError(f"a {type(returned).__name__}; expected a dict with {keys}")
        if missing := [key for key in contract.scene_keys if key not in returned]:
            raise BrokenContractError(f"no {missing[0]!r}; expected a dict with {keys}")
        contract.check_truth(truth := LazyDict(returned))
    except BrokenContractError as error:
        raise BrokenContractError(f"the scene {scene['name']} returned {error}") from None
    return truth


class Method:
    """A method in one trial. It sees only its data, and what the contract lets it be told."""

    def __init__(self, contract: Contract, spec: Spec, truth: LazyDict, seed: int) -> None:
        self.contract, self.spec, self.truth = contract, spec, truth
        self._seed = [seed, zlib.crc32(spec["function"].encode())]

    def bound(self, *data: Any, **told: Any) -> Callable[[], Any]:
        """Return the call of the function on this data. ``told`` replaces what the truth says."""
        function, parameters, takes_any = _function(self.spec["function"])
        told = self.contract.told(self.truth, self.spec["options"]) | told
        keywords = {key: value for key, value in told.items() if takes_any or key in parameters}
        if "rng" in parameters:
            keywords["rng"] = np.random.default_rng(self._seed)
        keywords |= self.spec["arguments"]
        if self.spec["is_own"]:  # it may write to what it is given
            data, keywords = deepcopy((data, keywords))
            _seed_globally(self._seed[0] + self._seed[1])
        return partial(function, *data, **keywords)

    def run(self, *data: Any, **told: Any) -> Record:
        """Call the function, and return its answer with whatever else can be kept."""
        result, key = self.bound(*data, **told)(), self.contract.answer
        if isinstance(result, Mapping):
            found = {str(name): value for name, value in result.items()}
        elif hasattr(result, key):
            found = self.contract.attributes(result) | {key: getattr(result, key)}
        else:
            found = {key: result}
        try:
            if key not in found:
                raise BrokenContractError(f"the keys {list(found)}; expected {key!r} among them")
            found[key] = self.contract.checked_answer(found[key], data[0], self.truth)
        except BrokenContractError as error:
            raise BrokenContractError(f"the method {self.spec['name']} returned {error}") from None
        kept = {name: _stored_form(value) for name, value in found.items() if name[:1] != "_"}
        return {name: value for name, value in kept.items() if name and is_storable(value)}


def _stored_form(value: Any) -> Any:
    is_numbers = isinstance(value, list | tuple) and all(map(is_number, value))
    return np.array(value) if is_numbers else value


def is_number(value: Any) -> bool:
    """Say whether a value can be a cell in a metric's column."""
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, numbers.Real)


def apply_metric(metric: Spec, truth: LazyDict, found: LazyDict) -> Record:
    """Return a metric's values by name. Only the task's own may give arrays too, for figures."""
    function = _function(metric["function"])[0]
    if not metric["is_own"]:
        return function(truth, found, **metric["arguments"])
    result = function(truth.private(), found.private(), **metric["arguments"])
    values = result if isinstance(result, Mapping) else {metric["column"]: result}
    for key, value in values.items():
        if value is not None and not is_number(value):
            raise BrokenContractError(
                f"the metric {metric['name']} returned {key!r} as a {type(value).__name__}; "
                "expected a number, or a dict of numbers"
            )
    return {str(key): value for key, value in values.items() if value is not None}
