"""The report's rendering time and size, and `serve` under concurrent load."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, compare_to_limit, is_available, log_message, measure_seconds
from tests.serving import serve_result

TOPICS, CLIENTS, DURATION_SECONDS = 100, 16, 30


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("20newsgroups"):
        with tempfile.TemporaryDirectory() as name:
            directory, settings = Path(name), {"model.sweeps": 100, "report.columns": ["label"]}
            tf.fit(corpora.get_path(corpus), TOPICS, text="text", id="id", set=settings).save(directory)
            yield compare_to_limit(
                f"report on {TOPICS} topics", corpus, measure_seconds(partial(render_report, directory), repeats=3), 2
            )
            yield compare_to_limit("its size", corpus, (directory / "report.html").stat().st_size / 1e6, 10, "MB")
            if is_available("fastapi"):
                yield from measure_server(corpus, directory)


def render_report(directory: Path) -> str:
    """Load a saved result and render its report, with nothing cached."""
    result = tf.load(directory, threads=1)
    return result.then("report", columns=["label"]).render_page("report", result.workflow)


def measure_server(corpus: str, directory: Path) -> Iterator[Row]:
    texts = corpora.load_texts(corpus)
    with serve_result(directory) as address, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send_requests, address, texts, seed) for seed in range(CLIENTS)]
        latencies, failed = np.concatenate([client.result() for client in clients]).T
    task = f"`serve` to {CLIENTS} clients for {DURATION_SECONDS} s"
    yield Row(f"{task}: responses", corpus, len(latencies), {})
    yield compare_to_limit(f"{task}: median latency", corpus, 1000 * np.median(latencies), 50, "ms")
    yield Row(f"{task}: 90th percentile", corpus, 1000 * np.percentile(latencies, 90), {}, "ms")
    yield Row(f"{task}: successful responses", corpus, 100 - 100 * failed.mean(), {"limit": 100}, "%", target=1)


def send_requests(address: str, texts: list[str], seed: int) -> list[tuple[float, bool]]:
    """Send random requests back to back. Return each one's latency and whether it failed."""
    rng, outcomes, deadline = random.Random(seed), [], time.perf_counter() + DURATION_SECONDS
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=DURATION_SECONDS)) as connection:
        while (start_time := time.perf_counter()) < deadline:
            path, body = sample_request(rng, texts)
            try:
                connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                content = response.read()
                failure = response.status != 200 and f"{response.status} {content!r}"
            except (OSError, HTTPException) as error:
                failure = repr(error)
                connection.close()
            if failure:
                log_message(f"{path}: {failure}")
            outcomes.append((time.perf_counter() - start_time, bool(failure)))
    return outcomes


def sample_request(rng: random.Random, texts: list[str]) -> tuple[str, str | None]:
    document = rng.randrange(len(texts))
    text = texts[document][:2000]
    return rng.choice(
        [
            (f"/api/search?{urlencode({'q': ' '.join(text.split()[10:14])})}", None),
            (f"/api/similar?document={document}", None),
            (f"/api/document?document={document}", None),
            (f"/api/passages?topic={rng.randrange(TOPICS)}", None),
            ("/api/topics", None),
            ("/api/infer", json.dumps({"texts": [text]})),
            ("/api/similar", json.dumps({"text": text})),
        ]
    )
