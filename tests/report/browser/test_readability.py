"""Accessibility, narrow screens and printing."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from tests.report.browser.routes import SELECTOR_BY_ROUTE
from topicflow.testing import sample_corpus

expect = pytest.importorskip("playwright.sync_api").expect
AXE_PATH = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"


@pytest.mark.skipif(not AXE_PATH.exists(), reason="axe-core is not installed; run `npm install`")
@pytest.mark.parametrize(("color_scheme", "width"), [("light", 1280), ("dark", 360)])
def test_views_fit_and_pass_accessibility_check(open_page, server_url, color_scheme, width):
    page, problems = open_page(server_url), []
    page.emulate_media(color_scheme=color_scheme)
    page.set_viewport_size({"width": width, "height": 740})
    page.evaluate(AXE_PATH.read_text("utf-8"))
    for route, selector in SELECTOR_BY_ROUTE.items():
        expect(open_page(server_url, route).locator(selector).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, route
        violations = page.evaluate("axe.run({preload: false}).then((results) => results.violations)")
        problems += [(route, violation["id"], violation["nodes"][0]["html"][:200]) for violation in violations]
    assert problems == []


def test_long_group_names_are_shown_whole(open_page, fit_report, tmp_path):
    labels = [f"Standing Committee of the House on Regional Affairs, section {index}" for index in range(15)]
    corpus = sample_corpus(90).replace(metadata=pa.table({"body": labels * 6}))
    fit_report(corpus, columns="body").save(tmp_path)
    page = open_page(url := (tmp_path / "report.html").as_uri(), "view=trends")
    expect(page.locator(".scale")).to_be_visible()
    headings = page.locator(".heatmap thead a")
    assert set(headings.all_text_contents()) == set(labels)
    assert headings.evaluate_all(
        "nodes => nodes.every(n => n.scrollWidth <= n.clientWidth && n.scrollHeight <= n.clientHeight)"
    )
    expect(open_page(url, "view=topic&topic=0").locator("canvas")).to_be_visible()
    ticks = page.evaluate("Object.values(Chart.instances)[0].scales.y.ticks.map(tick => tick.label.join(' '))")
    assert set(ticks) == set(labels)


def test_scores_are_explained_and_not_in_heading(open_page, file_url):
    page = open_page(file_url, "view=topic&topic=0")
    expect(page.locator(".panel", has_text="NPMI")).to_contain_text("0 is chance")
    expect(page.locator(".topic-header + .metadata")).not_to_contain_text(re.compile("NPMI|UMass"))


def test_many_topics_fit_phone_map_and_one_printed_page(open_page, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"term{word}" for word in rng.integers(0, 300, 80)) for _ in range(400)]
    steps = tf.standard_workflow(tf.Corpus.of([text.split() for text in texts]), 200)["steps"]
    steps["model"]["sweeps"] = 10
    tf.run({"steps": steps}).save(tmp_path)
    page = open_page(url := (tmp_path / "report.html").as_uri(), "view=summary")
    expect(page.locator("q")).to_have_count(10)
    for paper in "A4", "Letter":
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1

    page.set_viewport_size({"width": 360, "height": 740})
    expect(open_page(url, "view=map").locator("canvas")).to_be_visible()
    radii = page.evaluate("Object.values(Chart.instances)[0].getDatasetMeta(0).data.map(point => point.options.radius)")
    assert min(radii) >= 8
    assert np.median(radii) >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
