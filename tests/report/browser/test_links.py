"""A route identifies a view, through reloads, history, failures and changes to the result."""

import re

import pytest

import topicflow as tf

expect = pytest.importorskip("playwright.sync_api").expect


def get_titles(page):
    expect(page.locator(".passages:not(.stale) .passage").first).to_be_visible()
    return page.locator(".passage strong").all_text_contents()


def test_filters_combine_and_survive_reload_and_back(open_page, page_url, river_topic):
    page = open_page(page_url, "view=passages")
    page.get_by_label("Topic").select_option(str(river_topic))
    page.get_by_label("year").select_option("2001")
    page.get_by_label("theme").select_option("river")
    page.get_by_label("Filter passages").fill("boat")
    expect(page.locator(".passage mark").first).to_have_text("boat")
    titles = get_titles(page)
    assert set(page.locator(".passage .attribute").all_text_contents()) == {"year2001", "themeriver"}

    page.reload()
    assert get_titles(page) == titles
    page.get_by_role("link", name="Method").click()
    page.evaluate("history.back()")
    assert get_titles(page) == titles
    for label, value in {"year": "2001", "theme": "river", "Filter passages": "boat"}.items():
        expect(page.get_by_label(label)).to_have_value(value)


def test_map_selection_and_topic_filter_survive_reload(open_page, file_url):
    page = open_page(file_url, "view=map")
    page.get_by_role("combobox").select_option(index=2)
    topic = page.get_by_role("combobox").input_value()
    page.reload()
    expect(page.get_by_role("combobox")).to_have_value(topic)
    open_page(file_url, "view=topics").get_by_label("Find a topic").fill("compost")
    page.reload()
    expect(page.locator(".card")).to_have_count(1)


def test_scroll_position_and_loaded_passages_are_restored(open_page, server_url):
    page = open_page(server_url, "view=passages")
    page.get_by_role("button", name="Show more").click()
    (link := page.locator(".passage .link").nth(17)).scroll_into_view_if_needed()
    assert (offset := page.evaluate("scrollY")) > 500
    link.click()
    expect(page.locator(".document-text")).to_be_visible()
    for restore_page in page.go_back, page.reload:
        restore_page()
        expect(page.locator(".passage")).to_have_count(20)
        expect(link).to_be_in_viewport()
        assert page.evaluate("scrollY") == offset


def test_pasted_text_survives_reload_and_back(open_page, server_url):
    page = open_page(server_url, "view=infer")
    page.get_by_role("textbox").fill("A boat & a river")
    page.reload()
    page.get_by_role("button", name="Find its topics").click()
    page.locator(".passage .link").first.click()
    page.go_back()
    expect(page.get_by_role("textbox")).to_have_value("A boat & a river")
    assert "text=A+boat" in page.url


@pytest.mark.parametrize(
    "route",
    ["view=document&document=99999", "view=document&id=none", "view=topic&topic=3", "view=passages&in.year=1066"],
)
def test_invalid_link_shows_not_found(open_page, server_url, route):
    expect(open_page(server_url, route).locator("main h2")).to_have_text(re.compile("not found"))


def test_page_follows_removal_and_names(open_page, copy_url, result_copy, markup):
    page = open_page(copy_url, "view=passages&text=lighthouse")
    page.get_by_role("link", name="doc-6").click()
    removed_route = page.url.partition("#")[2]
    kept_route = "view=document&id=doc-7"
    tf.update(result_copy, remove=["doc-6", f"doc-3{markup}"])
    expect(open_page(copy_url, kept_route).locator("#about")).to_contain_text("88 documents")
    expect(page.locator("main h2").first).to_have_text("doc-7")
    expect(open_page(copy_url, removed_route).locator("main h2")).to_have_text("Document not found")
    expect(open_page(copy_url, "view=passages&text=lighthouse").get_by_text("No passage matches.")).to_be_visible()
    expect(open_page(copy_url, "view=passages&in.theme=river").locator(".passage").first).to_contain_text("themeriver")

    tf.load(result_copy).edit_topics(rename={0: "Changed elsewhere"}).save(result_copy)
    page.get_by_role("link", name="Topics", exact=True).click()
    expect(page.locator(".card", has_text="Changed elsewhere")).to_be_visible()


@pytest.mark.parametrize("route", ["view=search&q=lighthouse", "view=passages&text=lighthouse"])
def test_link_opens_document_at_marked_passage(open_page, server_url, route):
    page = open_page(server_url, route)
    page.get_by_role("link", name="doc-6", exact=True).click()
    expect(page.locator(".target mark")).to_have_text("lighthouse")
    expect(page.locator(".target mark")).to_be_in_viewport()
    page.get_by_role("button", name="Show earlier text").click()
    expect(page.locator(".document-text")).to_contain_text("A boat on the river.")


def test_failed_request_clears_list_and_can_be_retried(open_page, server_url):
    page = open_page(server_url, "view=passages")
    get_titles(page)
    page.context.set_offline(True)
    page.get_by_label("theme").select_option("garden")
    expect(page.get_by_role("alert")).to_contain_text("not responding")
    expect(page.locator(".passage")).to_have_count(0)
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".passage").first).to_contain_text("themegarden")

    page.get_by_role("link", name="Search").click()
    page.context.set_offline(True)
    page.get_by_label("Search the documents").fill("river")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not responding")
    page.context.set_offline(False)
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".passage").first).to_be_visible()
