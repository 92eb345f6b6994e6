"""What `tokenize` keeps, joins and removes by default."""

import pytest

import topicflow as tf
from topicflow_text import find_words, tokenize


def fit_tokens(texts, **options):
    ctx = tf.Context()
    return tokenize(tf.Corpus.of(texts), ctx, **options), " ".join(ctx.notes)


def join_rows(tokens):
    return [" ".join(tokens.row(row)) for row in range(len(tokens.rows))]


def apply_tokenizer(fitted, texts):
    return tokenize.apply(fitted, tf.Corpus.of(texts), tf.Context())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nurses who met us thanked the WHO and the US for it.", "nurses met thanked WHO US"),
        ("The U.S. and the U.K. signed, as did the U.S.A", "US uk signed usa"),
        ("Ask IT about the CAN bus and the WHO's advice", "ask IT CAN bus WHO advice"),
        ("US, UK and the “WHO” joined US—China co\u2011operation", "US uk WHO joined US china co-operation"),
        ("WHO DID IT TO US? Cats are NOT allowed.", "cats allowed"),
        ("Enable 2FA on 5G phones with 4K 3d screens", "enable 2fa 5g phones 4k 3d screens"),
        ("On the 3rd at 5pm, runners from the 1990s ran 10km for £2bn in 250ml shoes", "runners ran shoes"),
        ("Mix 5g salt, 250g flour and 100g sugar", "mix salt flour sugar"),
        ("RT @mayor_office: Roads flooded, says @RiverWatch and u/some-user", "roads flooded"),
        ("Okafor et al. (2011) and Lind et\xa0al, ibid., measured Al alloys", "okafor lind measured al alloys"),
        ("Anti-war sci-fi, 40 per cent of it set in Viet Nam", "anti-war sci-fi percent set vietnam"),
        ("co-operation, Co-operation and cooperation", "co-operation co-operation co-operation"),
        ("e-mail, email, email, a check-list or a checklist", "email email email checklist checklist"),
        ("health care, healthcare, and a well-known cat", "healthcare healthcare known cat"),
        (
            "colour, color, color; organised, organized; centre, center",
            "color color color organised organised centre centre",
        ),
        ("café, cafe, café", "café café café"),
        ("tour, tor, filled, filed, prise, prize", "tour tor filled filed prise prize"),
    ],
)
def test_english_terms(text, expected):
    tokens, _ = fit_tokens([text], language="en")
    assert join_rows(tokens) == join_rows(apply_tokenizer(tokens, [text])) == [expected]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ru", "ёлка елка ёлка", "ёлка ёлка ёлка"),
        ("ar", "إسلام اسلام اسلام مدرسة مدرسة مدرسه", "اسلام اسلام اسلام مدرسة مدرسة مدرسة"),
        ("de", "Müller Mueller Müller Bar Bär", "müller müller müller bar bär"),
        ("es", "año ano", "año ano"),
    ],
)
def test_spelling_variants_take_most_frequent_spelling(language, text, expected):
    assert join_rows(fit_tokens([text], language=language)[0]) == [expected]


def test_new_text_takes_fitted_spelling():
    tokens, _ = fit_tokens(["cooperation in colour"])
    applied = apply_tokenizer(tokens, ["Co-operation, 5 per cent color"])
    assert join_rows(applied) == ["cooperation percent colour"]
    assert applied.spans.tolist() == [[0, 12], [16, 24], [25, 30]]


def test_words_of_adjacent_texts_are_not_joined():
    assert join_rows(fit_tokens(["cats anti-", "war dogs", "pay per", " cent"])[0]) == [
        "cats anti",
        "war dogs",
        "pay",
        "cent",
    ]


def test_stop_words_option_removes_acronyms_and_compounds():
    tokens, _ = fit_tokens(["Cats in the US and the U.S. like sci-fi"], stop_words=["US", "sci-fi"])
    assert join_rows(tokens) == ["cats"]


def test_find_words_matches_typed_forms():
    vocabulary = tf.Strings.of(["WHO", "US", "email", "Apple", "color"])
    assert find_words(vocabulary, ["who", "U.S.", "E-mail", "Apple", "colour", "zebra"]).tolist() == [0, 1, 2, 3, 4, -1]


def test_joined_terms_are_kept_where_they_are_frequent():
    texts = ["Hà_Nội kinh_tế, phát_triển", "san_diego harbor __init__"]
    tokens, notes = fit_tokens(texts)
    assert join_rows(tokens) == ["hà_nội kinh_tế phát_triển", "san_diego harbor init"]
    assert "underscores" in notes
    assert join_rows(apply_tokenizer(tokens, ["San_Diego"])) == ["san_diego"]
    assert join_rows(fit_tokens(texts, underscores="split")[0])[1] == "san diego harbor init"


@pytest.mark.parametrize(
    "turn", ["{}: {}\n", "[00:01:02] Dr. {}: {}\r\n", "**{}:** {}\n", "{} (12:30): {}\n", "{}: {} ", "{}：{}\n"]
)
def test_speaker_labels_are_removed(turn):
    turns = [("Imogen", "Cats purr."), ("Barnaby", "Dogs bark."), ("Imogen", "Owls hoot."), ("Barnaby", "Hens cluck.")]
    tokens, notes = fit_tokens(["".join(turn.format(*parts) for parts in turns)])
    assert join_rows(tokens) == ["cats purr dogs bark owls hoot hens cluck"]
    assert "speaker labels" in notes


def test_speaker_labels_are_removed_from_one_turn_per_document():
    tokens, _ = fit_tokens([f"{'Agent' if index % 2 else 'Caller'}: word{index}" for index in range(8)])
    assert join_rows(tokens) == [f"word{index}" for index in range(8)]
    assert join_rows(apply_tokenizer(tokens, ["Agent: my agent called"])) == ["agent called"]


def test_subject_tags_are_not_speaker_labels():
    texts = [f"Excel: sort{index}" if index < 5 else f"plot{index} in Excel" for index in range(20)]
    assert join_rows(fit_tokens(texts)[0])[0] == "excel sort0"


def test_state_without_newer_keys_tokenizes_as_format_1_did():
    fitted, _ = fit_tokens(["cats purr"])
    format_1_keys = (
        "languages stop_words rival_stop_words clean passage_words numbers min_length segmenter nltk boilerplate"
    )
    fitted = fitted.replace(learned={key: fitted.learned[key] for key in format_1_keys.split()} | {"passage_words": 10})
    applied = apply_tokenizer(fitted, ["The WHO, U.S. 5G sci-fi, @ann et al.", "cats " * 80, "cats " * 90])
    assert (applied.row(0), applied.rows.document.tolist()) == (["sci", "fi", "ann", "al"], [0, 1, *[2] * 9])
