import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus
from topicflow_report.masking import mask_range, mask_text

CONTACTS = [
    "ann.lee+news@mail.example.co.uk",
    "o'neil_7@example.org",
    "jörg@bücher.example",
    "ann [at] example.com",
    "(202) 555-0142",
    "202.555.0142",
    "1-800-555-0142",
    "2025550142",
    "555-0142",
    "555-0100",
    "555-1200",
    "+44 (0)20 7946 0958",
    "+4915123456789",
    "0044 20 7946 0958",
    "020 7946 0958",
    "07700 900123",
    "030/1234567",
    "06.39.98.12.34",
    "(02) 5550 1234",
    "138-0013-8000",
]


@pytest.mark.parametrize("contact", CONTACTS)
def test_mask_text_replaces_only_contact(contact):
    assert mask_text(f"Write to {contact}, or {contact}.") == "Write to {0}, or {0}.".format("•" * len(contact))


@pytest.mark.parametrize(
    "text",
    [
        "1990-1995",
        "2021-03-04 10:30:00",
        "01.02.2020 10:30",
        "$2,500,000,000",
        "3.1415926535",
        "500-1000",
        "@ann 3@2.50",
    ],
)
def test_mask_text_keeps_dates_and_amounts(text):
    assert mask_text(text) == text


@pytest.mark.parametrize("text", ["1-(202) 555-0142", "202-555-0142,202-555-0143", "room 7.(202) 555-0142"])
def test_mask_text_masks_numbers_next_to_digits(text):
    assert "014" not in mask_text(text)


def test_mask_range_masks_partial_match():
    text = f"{'word ' * 200}ann.lee@example.org or 202-555-0142"
    assert all(mask_range(text, start, start + 6) == mask_text(text)[start : start + 6] for start in range(990, 1035))
    assert mask_range(text, 1000, 1006) == "••••••"


@pytest.fixture(scope="module")
def contact_corpus():
    texts = [
        f"{text} Ask zelda{index}@example.org on 202-555-01{index:02}."
        for index, text in enumerate(sample_corpus(60).texts)
    ]
    ids, owners = [f"quentin{index}@example.org" for index in range(60)], ["yara@example.org", "yuri@example.org"] * 30
    return tf.Corpus.of(texts, ids, pa.table({"owner": owners}))


def test_report_masks_contacts_unless_disabled(fit_report, contact_corpus, parse_page_data):
    masked, unmasked = (
        (result := fit_report(contact_corpus, columns="owner", **options))["report"].render_page(
            "report", result.workflow
        )
        for options in ({}, {"mask": False})
    )
    for fragment in "zelda1@", "202-555", "quentin", "yara", "example.org":
        assert fragment not in masked
        assert fragment in unmasked
    assert len(set(parse_page_data(masked)["facets"][0]["labels"])) == 2


def test_server_masks_contacts(fit_report, contact_corpus, create_client):
    client = create_client(fit_report(contact_corpus, columns="owner"))
    for endpoint in "passages", "document?document=1", "search?q=river&facets=owner", "similar?document=1", "trends":
        response = client.get(f"/api/{endpoint}")
        assert "•••" in response.text
        assert not any(fragment in response.text for fragment in ("zelda", "202-555", "quentin", "yara"))
    assert "quentin1@" not in client.get("/api/document?id=quentin1example.org").text


def test_report_includes_license_of_embedded_libraries(result_directory):
    page = (result_directory / "report.html").read_text("utf-8")
    assert all(text in page for text in ("Permission is hereby granted", "(Chart.js)", "(@kurkle/color)"))
