"""Editing topics in the file and in the served page."""

import json

import pytest

import topicflow as tf

expect = pytest.importorskip("playwright.sync_api").expect


def download_edits(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save edits file").click()
    return download.value.path()


def apply_action(page, action, *topics):
    for topic in topics:
        page.get_by_label(f"Select topic {topic}").check()
    page.get_by_role("button", name=action, exact=True).click()


def test_download_keeps_earlier_names_and_unconfirmed_name(open_page, file_url, result_copy, markup, run_cli):
    name = f'Rivers "水" 😀 \\ {markup}'
    page = open_page(file_url, "view=topic&topic=0")
    page.get_by_role("button", name="Rename").click()
    page.keyboard.insert_text(name)
    download_edits(page)
    page.reload()
    expect(page.locator(".topic-header h2")).to_have_text(name)
    open_page(file_url, "view=edit").get_by_label("Name of topic 1").fill("Second")
    path = download_edits(page)

    tf.load(result_copy).edit_topics(rename={2: "Third"}).save(result_copy)
    assert run_cli("edit", result_copy, "--file", path).status == 0
    assert tf.load(result_copy).topic_names == [name, "Second", "Third"]


def test_file_combines_actions_into_one_edit(open_page, file_url, result_directory):
    page = open_page(file_url, "view=edit")
    apply_action(page, "Drop", 1)
    apply_action(page, "Merge", 0, 1)
    apply_action(page, "Split", 2)
    page.get_by_label("Group name").fill("Parent")
    apply_action(page, "Group", 2)
    apply_action(page, "Drop", 2)
    apply_action(page, "Undo")
    expect(page.locator(".edit-table .flag", has_text="to ")).to_contain_text(
        ["merge with 1", "merge with 0", "split in 2"]
    )
    (edit,) = json.loads(download_edits(page).read_text("utf-8"))
    assert list(edit.pop("words").values()) == tf.get_signature_words(tf.load(result_directory).model)
    assert edit == {"merge": [[0, 1]], "drop": [], "split": {"2": 2}, "rename": {}, "group": {"Parent": [2]}}


def test_served_page_saves_edits_into_result(open_page, copy_url, result_copy):
    page = open_page(copy_url, "view=edit")
    page.get_by_label("Name of topic 0").fill("Typed without Enter")
    for topic in 0, 1:
        page.get_by_label(f"Select topic {topic}").check()
    page.get_by_role("button", name="Merge", exact=True).dblclick()  # must merge only once
    expect(page.locator(".edit-table tbody tr")).to_have_count(2)
    assert tf.load(result_copy).topic_names[0] == "Typed without Enter"
    apply_action(page, "Undo")
    expect(page.locator(".edit-table tbody tr")).to_have_count(3)
    assert tf.load(result_copy).model.topics == 3
