import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pyarrow as pa
import pytest

import topicflow as tf
from tests.serving import serve_result

pytest.importorskip("fastapi")
from topicflow_report.server.middleware import MAX_BODY_BYTES, is_allowed_host

ENDPOINTS = ["topics", "trends", "passages?k=100", "document?document=0", "search?q=river", "similar?document=0"]


@pytest.fixture(scope="module")
def result(result_directory):
    return tf.load(result_directory)


@pytest.fixture(scope="module")
def client(create_client, result):
    return create_client(result)


def get_ids_and_scores(response):
    return [(hit["id"], hit["score"]) for hit in response.json()["hits"]]


def test_api_matches_python_interface(client, result):
    expected = {
        "search?q=rose+soil&k=5": result.search("rose soil", 5),
        'search?q=rose&where={"year":{">=":2005}}': result.search("rose", where={"year": {">=": 2005}}),
        "similar?id=doc-1": result.similar("doc-1"),
    }
    for endpoint, hits in expected.items():
        assert get_ids_and_scores(client.get(f"/api/{endpoint}")) == [(hit.id, hit.score) for hit in hits] != []
    similar = result.similar(text="a loan")
    assert get_ids_and_scores(client.post("/api/similar", json={"text": "a loan"})) == [
        (hit.id, hit.score) for hit in similar
    ]
    assert client.get("/api/topics").json() == result.topics()
    known, unknown = client.post("/api/infer", json={"texts": ["a boat on the river", "zzz"]}).json()
    assert known["shares"] == result.infer("a boat on the river")[0].tolist()
    assert known["words"] == [value for word in result.word_topics("a boat on the river") for value in word[1:]]
    assert (known["known"], unknown["known"]) == (2, 0)


def test_passages_endpoint_paginates_and_filters_whole_corpus(client, result, river_topic):
    all_passages = client.get("/api/passages?k=100").json()
    assert all_passages["total"] == (result.model.row_counts.sum_rows() > 0).sum()
    assert client.get("/api/passages?offset=5&k=3").json()["passages"] == all_passages["passages"][5:8]

    passages_2001 = client.get(f"/api/passages?topic={river_topic}&column=year&group=1").json()["passages"]
    assert {passage["metadata"]["year"] for passage in passages_2001} == {"2001"}
    assert passages_2001[0]["metadata"]["theme"] == "river"

    (passage,) = client.get("/api/passages?text=LIGHTHOUSE").json()["passages"]
    assert passage["id"] == "doc-6"
    assert "lighthouse" in passage["text"]


def test_document_endpoint_returns_requested_range(client, corpus):
    head, tail = (
        client.get(f"/api/document?id=doc-6&{query}").json() for query in ("length=99", "start=99&length=99999")
    )
    assert head["text"] + tail["text"] == corpus.texts[6]
    assert (head["cut"], tail["cut"]) == ([False, True], [True, False])


def test_openapi_schema_lists_every_endpoint(client):
    names = {endpoint.partition("?")[0] for endpoint in [*ENDPOINTS, "infer", "status", "edits", "similar/batch"]}
    assert set(client.get("/openapi.json").json()["paths"]) == {f"/api/{name}" for name in names}


@pytest.mark.parametrize(
    ("endpoint", "status", "message"),
    [
        ("search", 422, "query.q"),
        ("search?q=a&k=101", 422, "query.k"),
        ("search?q=a&where=[", 422, "query.where"),
        ('search?q=a&where={"patient":"PRIVATE1"}', 400, "unknown column 'patient'"),
        ("search?q=a&facets=patient", 400, "unknown column 'patient'"),
        ('search?q="a&syntax=operators', 400, "position 1"),
        ('passages?groups={"year":"1066"}', 400, "unknown group"),
        ("similar?id=doc-x", 400, "unknown document id"),
        ("document?document=90", 400, "from 0 to 89"),
        ("passages?topic=3", 400, "from 0 to 2"),
        ("passages?column=year&group=7", 400, "from 0 to 6"),
        ("passages?column=patient&group=0", 400, "unknown column"),
    ],
)
def test_invalid_request_reports_cause(client, endpoint, status, message):
    response = client.get(f"/api/{endpoint}")
    assert response.status_code == status
    assert message in response.json()["detail"]


def test_responses_exclude_unselected_columns(client):
    responses = [client.get("/"), *(client.get(f"/api/{endpoint}") for endpoint in ENDPOINTS)]
    assert all(response.is_success and "PRIVATE" not in response.text for response in responses)


def test_api_applies_report_privacy_options(create_client, fit_report):
    private_client = create_client(fit_report(excerpts=False, ids=False))
    for endpoint in ENDPOINTS:
        response = private_client.get(f"/api/{endpoint}")
        assert response.is_success
        assert "doc-" not in response.text
        assert "The " not in response.text
    for endpoint in "document?id=doc-1", "similar?id=doc-x", "passages?text=river":
        assert "this result shows no" in private_client.get(f"/api/{endpoint}").json()["detail"]


def test_search_returns_no_redacted_text(create_client, corpus):
    @tf.stage("redact", per_document=True)
    def redact(corpus: tf.Corpus) -> tf.Corpus:
        return corpus.map_text(lambda text: text.replace("lighthouse", "XXXX"))

    steps = {"docs": corpus, "search": {"use": "search-index"}, "clean": {"use": redact}, "tokens": {"use": "tokenize"}}
    steps |= {"bow": {"use": "bag-of-words"}, "model": {"use": "lda-gibbs", "topics": 3}}
    hits = create_client(tf.run({"steps": steps})).get("/api/search?q=lighthouse").json()["hits"]
    assert hits[0]["id"] == "doc-6"
    assert "lighthouse" not in json.dumps(hits)


def test_server_supports_result_without_model(create_client, corpus, parse_page_data):
    search_client = create_client(tf.run({"steps": {"docs": corpus, "search": {"use": "search-index"}}}))
    assert parse_page_data(search_client.get("/").text)["served"] == {"search": True, "similar": False, "infer": False}
    assert get_ids_and_scores(search_client.get("/api/search?q=lighthouse"))[0][0] == "doc-6"
    assert search_client.get("/api/topics").json() == {"detail": "this result has no topic model"}


@pytest.mark.parametrize("path", ["/topicflow.json", "/doc_topics.csv", "/segments/", "/%2e%2e/report.html", "/docs"])
def test_server_serves_no_files(client, path):
    assert client.get(path).status_code == 404


def test_server_rejects_foreign_host_header(client):
    assert client.get("/api/topics", headers={"Host": "localhost:8000"}).is_success
    for host in "other.invalid", "127.0.0.1.other.invalid", "localhost@other.invalid", "[", "":
        assert client.get("/api/topics", headers={"Host": host}).status_code == 400


def test_is_allowed_host_accepts_ip_addresses_only_on_public_interface():
    assert is_allowed_host("192.0.2.7:8000", "0.0.0.0")
    assert not is_allowed_host("192.0.2.7:8000", "127.0.0.1")
    assert not is_allowed_host("other.invalid:8000", "0.0.0.0")


def test_server_limits_request_size(client):
    assert client.post("/api/infer", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert client.post("/api/infer", content=iter([b"{}"])).status_code == 411
    assert client.post("/api/infer", json={"texts": ["a"] * 101}).status_code == 422


def test_concurrent_responses_match_sequential_responses(create_client, client, result_directory):
    cold_client, urls = create_client(tf.load(result_directory)), [f"/api/{endpoint}" for endpoint in ENDPOINTS]
    with ThreadPoolExecutor(16) as pool:
        actual = [response.text for response in pool.map(cold_client.get, urls * 6)]
    assert actual == [client.get(url).text for url in urls] * 6


def test_serve_command_answers_at_printed_url(result_directory, result):
    with serve_result(result_directory) as url, build_opener(ProxyHandler({})).open(f"{url}api/status") as response:
        assert json.load(response)["names"] == result.topic_names


def test_serve_reports_port_in_use_as_user_error(run_cli, result_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        status, _, message = run_cli(
            "serve", result_directory, "--host", "127.0.0.1", "--port", listener.getsockname()[1]
        )
    assert status == 2
    assert "choose another --host or --port" in message


def test_search_options_match_python_interface(client, result):
    options = {"k": 3, "offset": 2, "syntax": "operators", "unit": "passage", "facets": ["year"]}
    expected = result.search("river -boat", **options)
    actual = client.get("/api/search", params={"q": "river -boat", **options}).json()
    assert [(hit["id"], hit["start"]) for hit in actual["hits"]] == [(hit.id, hit.start) for hit in expected] != []
    assert actual["total"] == expected.total
    assert {item["value"]: item["count"] for item in actual["facets"]["year"]} == expected.facets["year"]
    assert client.get("/api/search?q=lighthouze").json()["suggestions"] == result.search("lighthouze").suggestions


def test_similar_batch_matches_python_interface(client, result):
    for query in {"ids": ["doc-1", "doc-2"]}, {"texts": ["a loan", ["river", "boat"]]}:
        actual = client.post("/api/similar/batch", json={**query, "k": 2, "offset": 1}).json()
        expected = result.similar_many(**query, k=2, offset=1)
        assert [[hit["id"] for hit in each["hits"]] for each in actual] == [
            [hit.id for hit in each] for each in expected
        ]


def test_infer_takes_token_lists_mappings_and_records(client, result):
    records = [{"text": "a boat on the river", "year": 2001}]
    for body, texts in (
        ({"texts": [["river", "boat"]]}, [["river", "boat"]]),
        ({"texts": {"a": "a loan"}}, {"a": "a loan"}),
        ({"records": records}, pa.Table.from_pylist(records)),
    ):
        assert [each["shares"] for each in client.post("/api/infer", json=body).json()] == result.infer(texts).tolist()
    assert client.post("/api/infer", json={"records": [{"text": "a"}, {"text": 1}]}).status_code == 400
