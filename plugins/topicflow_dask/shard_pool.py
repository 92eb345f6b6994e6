"""Mutable shards held by Dask actors. Arguments and results bypass the scheduler, and residents the client."""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, cycle, groupby
from operator import itemgetter
from typing import Any

from distributed import Actor, Client, KilledWorker, get_worker

import topicflow as tf
from topicflow_dask.messages import Frames, ResidentKey, deserialize_message, serialize_message


class ActorShardPool:
    """A `tf.ShardPool` with one actor per worker. Shards are assigned round-robin, in proportion to thread counts.

    Args:
        client: The Dask client.
        thread_counts: The thread count of each worker, by address.
        shards: The objects to place on the workers.

    Raises:
        WorkerLostError: A worker died or became unreachable.
    """

    def __init__(self, client: Client, thread_counts: dict[str, int], shards: Sequence[Any]) -> None:
        self._client = client
        self._shard_count = len(shards)
        self._sequence_number = 0
        self._shard_indices = _assign_shards(thread_counts, len(shards))
        self._actor_futures = {
            worker: client.submit(
                _ShardActor,
                actor_index,
                thread_counts[worker],
                workers=[worker],
                allow_other_workers=True,
                actor=True,
                pure=False,
            )
            for actor_index, worker in enumerate(self._shard_indices)
        }
        self._actors: dict[str, Any] = {}
        self._resident_keys: dict[int, ResidentKey] = {}
        self._released_keys: list[ResidentKey] = []
        self._call_actors("load_shards", lambda indices: [shards[index] for index in indices])

    def map[T](self, function: Callable[..., T], arguments: Sequence[Any], *shared: Any) -> list[T]:
        """Return `function(shard, argument, *shared)` for each shard and its argument.

        Raises:
            WorkerLostError: A worker died or became unreachable.
        """
        responses = self._call_actors(
            "map_shards", lambda indices: (function, [arguments[index] for index in indices], shared)
        )
        results: list[Any] = [None] * self._shard_count
        for indices, worker_results in zip(self._shard_indices.values(), responses, strict=True):
            for index, result in zip(indices, worker_results, strict=True):
                results[index] = result
        return results

    def close(self) -> None:
        """Release the actors and their shards."""
        self._client.cancel(list(self._actor_futures.values()))

    def _call_actors(self, method_name: str, build_message: Callable[[list[int]], Any]) -> list[Any]:
        """Send `build_message(shard_indices)` to a method of every actor concurrently, and return the responses."""
        released_keys = [self._released_keys.pop() for _ in range(len(self._released_keys))]
        messages = [
            serialize_message(build_message(indices), lambda resident: self._resident_keys.get(id(resident)))
            for indices in self._shard_indices.values()
        ]
        try:
            with self._client.as_current():  # an actor handle binds to the current client
                if not self._actors:
                    self._actors = {worker: future.result() for worker, future in self._actor_futures.items()}
                methods = [getattr(actor, method_name) for actor in self._actors.values()]
            peers = [(actor._address, actor.key) for actor in self._actors.values()]
            futures = [
                method(_Request(self._sequence_number, message.resident_keys, released_keys, peers), message.frames)
                for method, message in zip(methods, messages, strict=True)
            ]
            serialized_responses = [future.result() for future in futures]
        except (OSError, RuntimeError, KeyError, CancelledError, KilledWorker) as error:
            raise tf.WorkerLostError(f"A worker was lost ({type(error).__name__})") from None
        self._sequence_number += 1
        responses = [deserialize_message(frames, self._create_reference) for frames in serialized_responses]
        for response in responses:
            if isinstance(response, Exception):
                raise response
        return responses

    def _create_reference(self, key: ResidentKey) -> tf.Resident[Any]:
        """Return an empty resident. Once it is garbage collected, the next call releases the value of `key`."""
        reference = tf.Resident(None)
        self._resident_keys[id(reference)] = key
        weakref.finalize(reference, self._release_reference, id(reference))
        return reference

    def _release_reference(self, reference_id: int) -> None:
        self._released_keys.append(self._resident_keys.pop(reference_id))


@dataclass(frozen=True)
class _Request:
    """The header of a call. `peers` holds the worker address and the Dask key of every actor."""

    sequence_number: int
    required_keys: list[ResidentKey]
    released_keys: list[ResidentKey]
    peers: list[tuple[str, str]]


class _ShardActor:
    """The shards of one worker. A shard's exception is returned, not raised, to distinguish it from a lost worker."""

    def __init__(self, actor_index: int, thread_count: int) -> None:
        self._actor_index = actor_index
        self._context = tf.Context(thread_count)
        self._sequence_number = 0
        self._exit_stack = ExitStack()
        self._residents: dict[ResidentKey, tf.Resident[Any]] = {}
        self._serial_numbers = count()

    def load_shards(self, _: _Request, frames: Frames) -> Frames:
        self._pool = self._exit_stack.enter_context(self._context.crew(deserialize_message(frames)))
        self._sequence_number += 1
        return serialize_message(None).frames

    def map_shards(self, request: _Request, frames: Frames) -> Frames:
        if request.sequence_number != self._sequence_number:
            raise RuntimeError(
                f"sequence_number is {request.sequence_number}, but expected {self._sequence_number}: "
                "Dask recreated this actor without its shards"
            )
        self._sequence_number += 1
        for key in request.released_keys:
            self._residents.pop(key, None)
        self._fetch_residents(request)
        function, arguments, shared = deserialize_message(frames, self._residents.__getitem__)
        try:
            return serialize_message(self._pool.map(function, arguments, *shared), self._store_resident).frames
        except Exception as error:
            return serialize_message(error).frames

    async def send_residents(self, keys: list[ResidentKey]) -> Frames:
        """Dask runs a coroutine on the worker's event loop, so this responds while `map_shards` is running."""
        return serialize_message({(actor, serial): self._residents[actor, serial] for actor, serial in keys}).frames

    def _store_resident(self, resident: tf.Resident[Any]) -> ResidentKey:
        self._residents[key := (self._actor_index, next(self._serial_numbers))] = resident
        return key

    def _fetch_residents(self, request: _Request) -> None:
        """Copy the required residents that this actor lacks from their actors, with one concurrent request each."""
        missing_keys = sorted(set(request.required_keys) - self._residents.keys())
        futures = [
            Actor(_ShardActor, address, actor_key, get_worker()).send_residents(list(keys))
            for actor_index, keys in groupby(missing_keys, itemgetter(0))
            for address, actor_key in [request.peers[actor_index]]
        ]
        for future in futures:
            self._residents |= deserialize_message(future.result())


def _assign_shards(thread_counts: dict[str, int], shard_count: int) -> dict[str, list[int]]:
    """Return the shard indices of each worker that receives any."""
    workers = cycle(
        worker
        for thread_index in range(max(thread_counts.values()))
        for worker, thread_count in thread_counts.items()
        if thread_index < thread_count
    )
    shard_indices: dict[str, list[int]] = {}
    for index in range(shard_count):
        shard_indices.setdefault(next(workers), []).append(index)
    return shard_indices
