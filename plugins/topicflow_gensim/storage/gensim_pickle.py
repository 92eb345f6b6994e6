"""Reading of the pickles that gensim saves.

The unpickler is never handed a real class or function. Every global becomes a new, inert `_Record` class that only
stores its arguments and state, and values are then built from the records, for a fixed list of names.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

import topicflow as tf

from .encoding import create_object, create_random_state, get_trusted
from .files import is_compressed

_GENSIM_CLASSES = {
    "gensim.corpora.dictionary.Dictionary",
    "gensim.models.ldamodel.LdaModel",
    "gensim.models.ldamodel.LdaState",
    "gensim.models.ldamulticore.LdaMulticore",
    "gensim.models.lsimodel.LsiModel",
    "gensim.models.lsimodel.Projection",
    "gensim.models.phrases.FrozenPhrases",
    "gensim.models.phrases.Phraser",
    "gensim.models.phrases.Phrases",
    "gensim.models.tfidfmodel.TfidfModel",
    "gensim.similarities.docsim.MatrixSimilarity",
    "gensim.utils.FakeDict",
}
_GENSIM_FUNCTIONS = {
    "gensim.models.phrases.npmi_scorer",
    "gensim.models.phrases.original_scorer",
    "gensim.models.tfidfmodel.df2idf",
    "gensim.matutils.unitvec",
    "gensim.utils.identity",
}
_FLOAT_TYPES = {f"numpy.{name}": np.dtype(name) for name in ("float16", "float32", "float64")}
# These occur only as arguments whose value is not needed.
_DISCARDED_NAMES = {
    "builtins.int",
    "builtins.long",
    "gensim.models.tfidfmodel.smartirs_normalize",
    "gensim.models.tfidfmodel.smartirs_wglobal",
    "gensim.models.tfidfmodel.smartirs_wlocal",
    "numpy.ndarray",
    "numpy.random._mt19937.MT19937",
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random.bit_generator.SeedSequence",
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
}
_SCALARS = {type(None), bool, int, float, str, bytes, bytearray}


class _Record(dict[Any, Any]):
    """A call of the global `name`, with the state and the items that the pickle gave to its result."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state

    __hash__ = object.__hash__  # type: ignore[assignment]  # NumPy integers are keys of dictionaries


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Record]:
        name = f"{module}.{name}".replace("__builtin__.", "builtins.").replace("numpy.core.", "numpy._core.")
        name = name.replace("topicflow_gensim.", "gensim.", 1)  # a script's own `pickle.dump`
        if not any(name in names for names in (_GENSIM_CLASSES, _BUILDERS, _DISCARDED_NAMES, _FLOAT_TYPES)):
            _get_function(name)
        return type("Record", (_Record,), {"name": name})


def read_pickle(file: IO[bytes], path: Path | None, mmap_mode: Any) -> Any:
    """Return the object that gensim saved in `file`.

    Args:
        file: The open pickle.
        path: Its location, beside which gensim stores large arrays, or None for a file object.
        mmap_mode: How to map those arrays, as for `numpy.load`.

    Raises:
        UserError: If the pickle names a class or function that is not allowed.
    """
    value = _build_value(_Unpickler(file, encoding="latin1").load(), {})
    _load_attributes(value, path, str(path), mmap_mode)
    return value


def _load_attributes(instance: Any, path: Path | None, prefix: str, mmap_mode: Any) -> None:
    """Attach the arrays that are stored in files of their own, and let each object adapt gensim's attributes."""
    if not hasattr(instance, "adapt_gensim_attributes"):
        return
    attributes = vars(instance)
    nested_names, array_names = attributes.pop("__recursive_saveloads", []), attributes.pop("__numpys", [])
    if invalid_names := [name for name in nested_names + array_names if not name.isidentifier()]:
        raise ValueError(f"{invalid_names[0]!r} is not the name of an attribute")
    for name in nested_names:
        _load_attributes(attributes[name], path, f"{prefix}.{name}", mmap_mode)
    for name in array_names:
        if is_compressed(path):
            with np.load(f"{prefix}.{name}.npz") as archive:
                attributes[name] = archive["val"]
        else:
            attributes[name] = np.load(f"{prefix}.{name}.npy", mmap_mode)
    attributes.pop("__scipys", None)
    attributes.update(dict.fromkeys(attributes.pop("__ignoreds", [])))
    instance.adapt_gensim_attributes(path, mmap_mode)


def _build_value(value: Any, built: dict[int, Any]) -> Any:
    """Replace the records in `value`. `built` memoizes by identity, so shared parts cost linear time."""
    if type(value) in _SCALARS:
        return value
    if id(value) not in built:
        built[id(value)] = _build_new_value(value, lambda part: _build_value(part, built))
    return built[id(value)]


def _build_new_value(value: Any, build: Callable[[Any], Any]) -> Any:
    if not isinstance(value, dict | type):
        return type(value)(map(build, value))
    name = getattr(value, "name", None)
    if name in _DISCARDED_NAMES:
        return None
    if isinstance(value, type):
        return _FLOAT_TYPES[name] if name in _FLOAT_TYPES else _get_function(str(name))
    items = {build(key): build(item) for key, item in value.items()}
    if not isinstance(value, _Record):
        return items
    if name in _GENSIM_CLASSES:
        return create_object(f"topicflow_{value.name.replace('Phraser', 'FrozenPhrases')}", build(value.state))
    return _BUILDERS[value.name](build(value.arguments), build(value.state), items)


def _get_function(name: str) -> Any:
    if name.startswith("gensim.") and name not in _GENSIM_FUNCTIONS:
        raise tf.UserError(f"the file holds {name}, which cannot be loaded; build that object again from its corpus")
    function = get_trusted(f"topicflow_{name}" if name in _GENSIM_FUNCTIONS else name)
    if isinstance(function, type):
        raise tf.UserError(f"the file refers to the class {name}, which cannot be loaded from a pickle")
    return function


def _build_dtype(arguments: Any, state: Any, _: Any) -> np.dtype[Any]:
    if (dtype := np.dtype(arguments[0])).kind not in "biuf":
        raise ValueError(f"an array has the type {dtype}, which is not numeric")
    return dtype.newbyteorder(state[1])


def _build_array(dtype: np.dtype[Any], content: str | bytes, shape: Any = (), is_fortran: bool = False) -> tf.Array:
    if not isinstance(dtype, np.dtype):
        raise ValueError("an array has no valid type")
    array = np.frombuffer(content.encode("latin1") if isinstance(content, str) else content, dtype)
    return array.reshape(shape, order="F" if is_fortran else "C").astype(dtype.newbyteorder("="))


# Each takes a record's arguments, state and items.
_BUILDERS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "_codecs.encode": lambda arguments, *_: arguments[0].encode("latin1"),
    "builtins.frozenset": lambda arguments, *_: frozenset(*arguments),
    "builtins.set": lambda arguments, *_: set(*arguments),
    "collections.Counter": lambda arguments, *_: dict(*arguments),
    "collections.OrderedDict": lambda _, __, items: items,
    "collections.defaultdict": lambda _, __, items: items,
    "functools.partial": lambda *_: None,  # TfidfModel derives these from `smartirs` instead
    "numpy._core.multiarray._reconstruct": lambda _, state, __: _build_array(state[2], state[4], state[1], state[3]),
    "numpy._core.numeric._frombuffer": lambda arguments, *_: _build_array(
        arguments[1], arguments[0], arguments[2], arguments[3] == "F"
    ),
    "numpy._core.multiarray.scalar": lambda arguments, *_: (
        arguments[1].decode("utf-32-le") if arguments[0] is None else _build_array(*arguments).item()
    ),
    "numpy.dtype": lambda arguments, *rest: None if arguments[0].startswith("U") else _build_dtype(arguments, *rest),
    "numpy.random.__RandomState_ctor": lambda _, state, __: create_random_state(state),
    "numpy.random._pickle.__randomstate_ctor": lambda _, state, __: create_random_state(state),
}
