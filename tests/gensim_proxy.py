"""Proxies for real gensim objects that live in gensim's own interpreter, for testing code that imports gensim.

gensim's modules, classes, instances and methods stay in the subprocess and are passed by reference. All other values
are copied. This file is also the subprocess's script, so it must stay valid on Python 3.13.
"""

import io
import operator
import pickle
import subprocess
import sys
from collections.abc import Iterable
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

MODULE_NAMES = ["gensim", "gensim.corpora", "gensim.matutils", "gensim.models"]


@contextmanager
def import_gensim(python):
    """Start the interpreter `python`, register proxies of its gensim in `sys.modules`, and yield the top module."""
    with subprocess.Popen([python, "-I", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            sys.modules.update({name: _call_remote(process, import_module, name) for name in MODULE_NAMES})
            yield sys.modules["gensim"]
        finally:
            for name in MODULE_NAMES:
                sys.modules.pop(name, None)


class _Proxy:
    def __init__(self, process, index):
        vars(self).update(_process=process, _index=index)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _call_remote(self._process, getattr, self, name)

    def __setattr__(self, name, value):
        _call_remote(self._process, setattr, self, name, value)

    def __call__(self, *args, **kwargs):
        return _call_remote(self._process, self, *args, **kwargs)

    def __getitem__(self, key):
        return _call_remote(self._process, operator.getitem, self, key)

    def __len__(self):
        return _call_remote(self._process, len, self)

    def __iter__(self):
        return iter(_call_remote(self._process, list, self))


def _call_remote(process, function, /, *args, **kwargs):
    _send(process.stdin, (function, args, kwargs), lambda value: value._index if isinstance(value, _Proxy) else None)
    error, value = _receive(process.stdout, lambda index: _Proxy(process, index))
    if error:
        raise error
    return value


def _send(stream, message, get_reference):
    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return get_reference(value)

        def reducer_override(self, value):
            # The subprocess cannot import topicflow, so topicflow's streamed corpora are sent as lists.
            if type(value).__module__.startswith("topicflow") and isinstance(value, Iterable):
                return list, (list(value),)
            return NotImplemented

    Pickler(buffer := io.BytesIO()).dump(message)
    stream.write(buffer.getvalue())
    stream.flush()


def _receive(stream, resolve_reference):
    unpickler = pickle.Unpickler(stream)
    unpickler.persistent_load = resolve_reference
    return unpickler.load()


def _serve_calls(requests, responses):
    objects = []

    def get_reference(value):
        owner = getattr(value, "__self__", value)
        if isinstance(value, ModuleType) or str(getattr(owner, "__module__", "")).startswith("gensim"):
            objects.append(value)
            return len(objects) - 1
        return None

    while requests.peek(1):
        function, args, kwargs = _receive(requests, objects.__getitem__)
        try:
            response = None, function(*args, **kwargs)
        except Exception as error:
            response = error, None
        _send(responses, response, get_reference)


if __name__ == "__main__":
    response_stream, sys.stdout = sys.stdout.buffer, sys.stderr
    _serve_calls(sys.stdin.buffer, response_stream)
