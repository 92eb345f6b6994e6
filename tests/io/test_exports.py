import json
from datetime import UTC, datetime

import pytest

import topicflow as tf

ORIGINAL = {"id": "1", "text": "cats purr all day"}
RETWEET = {"id": "2", "text": "RT @a: cats p…", "referenced_tweets": [{"type": "retweeted", "id": "1"}]}
PAGE = {"data": [RETWEET], "includes": {"tweets": [ORIGINAL, ORIGINAL]}, "meta": {"result_count": 1}}


def test_exports_of_several_services_are_stacked(read_corpus, write_file):
    write_file("all/a.ris", "TY  - JOUR\nTI  - Cats\nAB  - Purr\nAU  - Lee\nPY  - 2020\nER  -\n")
    write_file("all/b.txt", "PT\tAU\tTI\tAB\tPY\nJ\tNg\tDogs\tBark\t2021\n")
    write_file("all/c.csv", "Document Title,Authors,Publication Year,Abstract\nHens,Wu,2022,Cluck\n")
    path = write_file("all/d.csv", "Key,Publication Year,Author,Title,Abstract Note\nK,2023,Ito,Owls,Hoot\n")
    corpus = read_corpus(path.parent)
    assert corpus.texts == ["Cats\n\nPurr", "Dogs\n\nBark", "Hens\n\nCluck", "Owls\n\nHoot"]
    assert corpus.metadata["year"] == [2020, 2021, 2022, 2023]
    assert corpus.metadata["authors"] == ["Lee", "Ng", "Wu", "Ito"]


def test_ris_fields_before_the_type_stay_in_their_record(read_corpus, write_file):
    content = "TI  - Cats\nTY  - JOUR\nER  -\n\n2.\nTI  - Dogs\nTY  - JOUR\nTY  - BOOK\nTI  - Hens\n"
    assert read_corpus(write_file("a.ris", content)).texts == ["Cats", "Dogs", "Hens"]


def test_bibtex_keeps_organizations_and_escaped_characters(read_corpus, write_file):
    corpus = read_corpus(write_file("a.bib", r"@book{k, title={R\&D at 5\%}, author={{Cats and Co} and Lee, K}}"))
    assert (corpus.texts, corpus.metadata["authors"]) == (["R&D at 5%"], ["Cats and Co; Lee, K"])


@pytest.mark.parametrize(
    "messages",
    [
        [PAGE],
        [PAGE, {"meta": {"result_count": 0}}],
        [{"data": RETWEET, "includes": {"tweets": [ORIGINAL]}, "matching_rules": []}],
        [RETWEET | {"referenced_tweets": [{"type": "retweeted", **ORIGINAL}]}],
    ],
    ids=["page", "empty-page", "stream", "flattened"],
)
def test_retweet_has_whole_text(read_corpus, write_file, messages):
    corpus = read_corpus(write_file("a.jsonl", "\n".join(map(json.dumps, messages))))
    assert (corpus.ids, corpus.texts) == (["2"], ["cats purr all day"])


def test_twitter_archive_gives_its_tweets(read_corpus, write_file, tmp_path):
    write_file("archive/Your archive.html", "<p>Welcome")
    write_file("archive/data/like.js", 'window.YTD.like.part0 = [{"like": {"fullText": "dogs"}}]')
    write_file("archive/data/tweets.js", 'window.YTD.tweets.part0 = [{"tweet": {"id": "7", "full_text": "cats"}}]')
    corpus = read_corpus(tmp_path / "archive")
    assert (corpus.ids, corpus.texts) == (["7"], ["cats"])


def test_reddit_comments_and_posts_are_stacked(read_corpus, write_file):
    write_file("all/RC.ndjson", '{"id": "a", "subreddit": "x", "body": "cats &amp; dogs"}')
    path = write_file("all/RS.ndjson", '{"id": "b", "subreddit": "x", "title": "Hens", "selftext": "cluck"}')
    assert read_corpus(path.parent).texts == ["cats & dogs", "Hens\n\ncluck"]


def test_pipermail_attachment_descriptions_are_removed(read_corpus, write_file):
    archive = (
        "From a at example.org  Mon Mar  1 10:00:00 2021\nFrom: a at example.org (A)\nSubject: Cats\n\nThey purr\n"
        "-------------- next part --------------\nA non-text attachment was scrubbed...\nName: a.png\n"
        "Type: image/png\nSize: 4 bytes\nDesc: not available\nURL: <http://example.org/a.png>\n\n"
    )
    assert read_corpus(write_file("2021-March.txt", archive * 2)).texts == ["Cats\n\nThey purr"] * 2


def test_magazine_article_without_day_keeps_title(read_corpus, write_file):
    article = "Cats in 2020\nPets\nMarch 2021\nCopyright 2021\nLength: 2 words\nBody\nThey purr\nEnd of Document\n"
    assert read_corpus(write_file("a.txt", article)).texts == ["Cats in 2020\n\nThey purr"]


@pytest.mark.parametrize("time", ["2:30:00 PM GMT+2", "6:00:00 PM GMT+5:30", "7:30:00 AM EST", "2:30:00 PM CEST"])
def test_google_form_has_typed_timestamps(read_corpus, write_file, time):
    corpus = read_corpus(write_file("a.csv", f'"Timestamp","{"Why? " * 70}"\n"2021/03/01 {time}","cats purr"\n'))
    assert corpus.texts == ["cats purr"]
    assert corpus.metadata == {"Timestamp": [datetime(2021, 3, 1, 12, 30, tzinfo=UTC)]}


@pytest.mark.parametrize("labels", [",Response,Open-ended response", ",Response,Response"])
def test_surveymonkey_answer_types_are_skipped(read_corpus, write_file, labels):
    content = f"Respondent ID,Pet?,Why?\n{labels}\n11,cat,they purr\n12,dog,they bark\n"
    assert read_corpus(write_file("a.csv", content)).texts == ["they purr", "they bark"]


def test_html_page_is_not_read_as_table(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="is an HTML page"):
        read_corpus(write_file("a.csv", "\n<!DOCTYPE html>\n<p>Please sign in\n<p>Forgot your password?\n"))
