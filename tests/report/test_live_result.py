"""The server follows its directory, and saves edits there."""

import shutil

import pytest

import topicflow as tf


def post_edit(client, headers=None, **changes):
    version = client.get("/api/status").json()["version"]
    return client.post("/api/edits", json={"version": version, **changes}, headers=headers)


def test_edits_are_saved_and_undone(create_client, result_copy):
    client = create_client(tf.load(result_copy))
    before = client.get("/api/topics").json()
    assert post_edit(client, merge=[[0, 1]], rename={0: "Both"}, group={"Parent": [2]}).json()["names"][0] == "Both"
    assert client.get("/api/topics").json()[1]["group"] == "Parent"
    assert [topic["name"] for topic in tf.load(result_copy).topics()] == ["Both", before[2]["name"]]
    assert post_edit(client, undo=True).is_success
    assert [topic["words"] for topic in client.get("/api/topics").json()] == [topic["words"] for topic in before]
    assert "no edit to undo" in post_edit(client, undo=True).json()["detail"]


def test_edit_of_outdated_version_is_refused(create_client, result_copy):
    client = create_client(tf.load(result_copy))
    version = client.get("/api/status").json()["version"]
    tf.load(result_copy).edit_topics(drop=[0]).save(result_copy)
    assert client.post("/api/edits", json={"version": version, "drop": [0]}).status_code == 409
    assert tf.load(result_copy).model.topics == 2


def test_edit_from_other_site_or_proxy_is_refused(create_client, result_copy):
    client, digest = create_client(tf.load(result_copy)), tf.hash_result(result_copy)
    for headers in (
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"X-Forwarded-For": "192.0.2.7"},
    ):
        assert post_edit(client, headers, drop=[0]).is_client_error, headers
    assert tf.hash_result(result_copy) == digest
    assert post_edit(client, {"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}, drop=[0]).is_success


@pytest.mark.parametrize(("host", "client_address"), [("0.0.0.0", "127.0.0.1"), ("127.0.0.1", "192.0.2.7")])
def test_edit_beyond_loopback_needs_token(create_client, result_copy, host, client_address):
    client = create_client(tf.load(result_copy), host, "secret", client_address)
    for headers in {}, {"Authorization": "Bearer wrong"}:
        assert post_edit(client, headers, rename={0: "Mine"}).status_code == 403
    assert post_edit(client, {"Authorization": "Bearer secret"}, rename={0: "Mine"}).is_success


def test_deleted_result_is_no_longer_served(create_client, result_copy):
    client = create_client(tf.load(result_copy))
    shutil.rmtree(result_copy)
    response = client.get("/api/document?id=doc-1")
    assert response.status_code == 503
    assert result_copy.name not in response.text
