"""The content of each view."""

import csv
import re

import pytest

import topicflow as tf
from topicflow.testing import THEMES

expect = pytest.importorskip("playwright.sync_api").expect


def press_tab_until_focused(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"40 Tab presses did not focus {target}")


def test_topic_card_opens_filterable_passages(open_page, page_url):
    page = open_page(page_url)
    expect(page.locator(".card")).to_have_count(3)
    page.locator(".card", has_text="rose").click()
    first_passage = page.locator(".passage").first
    expect(first_passage).to_contain_text("themegarden")
    expect(first_passage.locator(".word.focus").first).to_have_text(re.compile("|".join(THEMES["garden"].split())))

    page.get_by_label("Filter passages").fill("Compost")
    expect(first_passage.locator("mark").first).to_have_text("compost")
    page.get_by_label("Filter passages").fill("(nothing")
    expect(page.get_by_text("No passage matches.")).to_be_visible()


def test_heatmap_cell_opens_passages_by_keyboard(open_page, page_url):
    page = open_page(page_url)
    press_tab_until_focused(page, page.get_by_role("link", name="Trends"))
    page.keyboard.press("Enter")
    press_tab_until_focused(page, page.locator(".heatmap tbody a").first)
    for key in "ArrowRight", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".passage").first).to_be_visible()
    assert set(page.locator(".passage .attribute", has_text="year").all_text_contents()) == {"year2002"}


def test_relevance_slider_matches_top_words(open_page, fit_report, tmp_path):
    texts = [f"{'common ' * 9}{'apple ' * 6}{'pear ' * 3}plum", f"{'common ' * 9}{'oak ' * 6}{'elm ' * 3}ash"]
    steps = {
        "bow": {"use": "bag-of-words", "max_share": 1.0, "min_docs": 1},
        "tokens": {"use": "tokenize", "boilerplate": "keep"},
    }
    result = fit_report(tf.Corpus.of(f"{text} {index}" for index, text in enumerate(texts * 10)), 2, steps)
    result.save(tmp_path)
    page = open_page((tmp_path / "report.html").as_uri(), "view=topic&topic=0")
    expected_words = []
    for weight in 1, 0.3:
        page.get_by_role("slider").fill(str(weight))
        expected_words.append(tf.top_words(result.model, 3, "relevance", weight)[0])
        assert page.locator(".words li").all_text_contents()[:3] == expected_words[-1]
    assert expected_words[0] != expected_words[1]


def test_markup_is_rendered_as_text(open_page, page_url, markup):
    page = open_page(page_url, "view=passages")
    expect(page.locator("h1")).to_have_text(f"Themes {markup}")
    page.get_by_label("Filter passages").fill("onerror")
    expect(page.locator(".passage strong")).to_have_text([f"doc-3{markup}"])
    expect(page.locator(".passage .metadata")).to_contain_text(f"theme{markup}")
    expect(page.locator(".passage .text")).to_have_text(f"😀😀 river {markup} boat flood")
    expect(page.locator(".passage .word")).to_have_text(["river", "boat", "flood"])
    expect(page.locator("img")).to_have_count(0)


def test_header_states_disclosed_data(open_page, file_url, fit_report, tmp_path):
    expect(open_page(file_url).locator(".disclosure")).to_contain_text(
        "excerpts of the documents, their ids, and the columns year"
    )
    fit_report(excerpts=False, ids=False).save(tmp_path)
    page = open_page((tmp_path / "report.html").as_uri(), "view=passages")
    expect(page.locator(".disclosure")).to_have_text("This file contains no text of the documents, and no ids.")
    expect(page.locator(".passage strong").first).to_have_text(re.compile(r"Document \d+"))


def test_notebook_iframe_supports_navigation(open_page, result_directory, tmp_path):
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{tf.load(result_directory)._repr_html_()}", "utf-8")
    frame = open_page((tmp_path / "notebook.html").as_uri()).frame_locator("iframe")
    frame.locator(".card").first.click()
    expect(frame.locator(".passage").first).to_be_visible()


def test_search_has_operators_filters_totals_and_pages(open_page, server_url, result_directory):
    result, query = tf.load(result_directory), "river OR rose OR loan -boat"
    page = open_page(server_url, "view=search")
    page.get_by_label("Search the documents").fill(query)
    page.get_by_label("year from").fill("2001")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Next").click()
    hits = result.search(query, 20, offset=20, syntax="operators", where={"year": {">=": 2001}})
    expect(page.locator(".passage strong")).to_have_text([hit.id for hit in hits])
    expect(page.get_by_role("status").first).to_contain_text(f"21 to {20 + len(hits)} of {hits.total} documents")

    open_page(server_url, "view=search&q=compots").get_by_role("link", name="compost").click()
    expect(page.locator(".passage mark").first).to_have_text("compost")


def test_displayed_shares_equal_python_interface(open_page, server_url, file_url, result_directory, markup):
    result = tf.load(result_directory)
    page = open_page(server_url, "view=infer&text=boat")
    expect(page.locator(".panel", has_text="known word").locator(".chip b").first).to_have_text(
        f"{result.infer('boat').max():.0%}"
    )
    for url in server_url, file_url:
        chip = open_page(url, "view=passages&text=onerror").locator(".chip b").first
        expect(chip).to_have_text(f"{result.doc_topic[3].max():.0%}")


def test_tables_and_charts_are_downloaded(open_page, result_copy):
    (result := tf.load(result_copy).edit_topics(rename={0: "=1+1"})).save(result_copy)
    page = open_page(url := (result_copy / "report.html").as_uri())
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV: Topics").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert rows[0]["name"] == "'=1+1"
    assert [int(row["documents"]) for row in rows] == [topic["documents"] for topic in result.topics()]
    with page.expect_download() as download:
        open_page(url, "view=map").get_by_role("button", name="Download PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_topic_view_shows_effects_and_wording(open_page, fit_report, tmp_path):
    steps = {
        "effects": {"use": "effects", "formula": "~ patient + year"},
        "wording": {"use": "topic-wording", "by": "year", "min_score": 0},
    }
    (result := fit_report(extra_steps=steps, columns="year")).save(tmp_path)
    page = open_page((tmp_path / "report.html").as_uri(), "view=topic&topic=0")
    expect(page.get_by_role("img", name="Effect of year")).to_be_visible()
    expected = [word.replace("_", " ") for words in result["wording"].get_words(0).values() for word in words[:8]]
    assert page.locator(".wording .term").all_text_contents() == expected != []
    assert "PRIVATE" not in (tmp_path / "report.html").read_text("utf-8")
