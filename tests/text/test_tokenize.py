import base64
import binascii
import random
import unicodedata

import numpy as np
import pytest

import topicflow as tf
from topicflow_io import limits
from topicflow_text import tokenize
from topicflow_text.language_detection import LANGUAGE_NAMES


def fit_tokens(texts, **options):
    ctx = tf.Context()
    return tokenize(tf.Corpus.of(texts), ctx, **options), " ".join(ctx.notes)


def get_words(text, **options):
    return fit_tokens([text, "filler"], **options)[0].row(0)


def apply_tokenizer(tokens, texts):
    return tokenize.apply(tokens, tf.Corpus.of(texts), tf.Context())


def make_prose(seed, length=12):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bcdfgkmpvz", k=3)) + "ax" for _ in range(length))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("भारत की राजधानी दिल्ली", "भारत राजधानी दिल्ली"),
        ("😀" * 20 + " final word", "final word"),
        ("👍🏽final❤️word 1️⃣", "final word"),
        ("computer interest research state", "computer interest research state"),
        ("We've seen they'll win, won't they? John’s dog", "seen win john dog"),
        ("l'état d’urgence O'Brien 'quoted'", "état urgence o'brien quoted"),
        ("C++ and C# at AT&T, R&D; salt&pepper", "c++ c# at&t r&d salt pepper"),
        ("mp3 1993 3rd COVID-19 x snake_case", "mp3 covid snake case"),
        ("price—quality…value «guillemets» non\xa0breaking", "price quality value guillemets non breaking"),
        ("Acme™ footnote² CO₂", "acme footnote co2"),
        ("a spe- \ncific exam-\r\nple, well-\nKnown", "specific example known"),
        ("학교에서 컴퓨터를", "학교 컴퓨터"),
        ("instal·lació", "installació"),
        ("cafÃ© donâ€™t rain\\nSnow \x1b[1;32mgreen\x1b[0m", "café rain snow green"),
        ("They said three things, and made bread first", "bread"),
        ("ß \x00nul\x1b", "nul"),
    ],
)
def test_tokenize_keeps_words_whole_in_every_script(text, expected):
    assert get_words(text, language=["en", "hi"]) == expected.split()


@pytest.mark.parametrize(
    "forms",
    [
        ["café", unicodedata.normalize("NFD", "café"), "CAFÉ", "caf&eacute;", "caf&#233;"],
        ["don't", "don’t", "DONʼT", "don`t", "don&#39;t", "don&amp;#39;t"],
        ["istanbul", "İstanbul", "I\u0307stanbul"],
        ["strasse", "Straße", "STRASSE"],
        ["λόγος", "ΛΌΓΟΣ"],
        ["office", "oﬃce", "ｏｆｆｉｃｅ", "of\xadfice", "of\u200bfice", "\ufeffoffice\u200e", "𝐎𝐟𝐟𝐢𝐜𝐞"],
        ["كتاب", "كِتَاب", "كتـــاب"],
        ["ガイド", "ｶﾞｲﾄﾞ", unicodedata.normalize("NFD", "ガイド")],
        ["한국", unicodedata.normalize("NFD", "한국")],
        ["日本", "⽇本"],
    ],
)
def test_tokenize_normalizes_equivalent_spellings(forms):
    assert get_words(" ".join(forms), function_words="keep") == [forms[0]] * len(forms)


def test_tokenize_applies_turkish_case_folding():
    assert get_words("IRMAK ırmak İzmir'de izmir", language="tr") == ["ırmak", "ırmak", "izmir", "izmir"]


RANDOM_BYTES = random.Random(0).randbytes(450)


@pytest.mark.parametrize(
    "noise",
    [
        "<br /><br>",
        '<a href="page.html" class=link>',
        "<script>if (x < y) hidden()</script><style>p {color: red}</style><!-- secret <b> note -->",
        "&nbsp;&amp;&lt;",
        "https://example.org/some/path?query=word",
        "www.example.de/seite",
        "first.last@mail.example.co.uk",
        '<img src="data:image/png;base64,' + base64.b64encode(RANDOM_BYTES).decode() + '">',
        "\n" + base64.encodebytes(RANDOM_BYTES[:399]).decode(),
        "\n" + "".join(binascii.b2a_uu(RANDOM_BYTES[start : start + 45]).decode() for start in range(0, 450, 45)),
        "\nIn article <a1@news.example.org>, Jane Doe writes:\n",
        "\nAm Montag meinte Erika Muster:\r\n> ",
        "\n-----Original Message-----\nFrom: Jane Doe\nSent: Monday\nTo: John Roe\n",
        "EMAIL XXXX on XX/XX/XXXX [REDACTED] <unk>",
        r"\begin{equation} $\alpha_{i}$ \cite{doe2020}",
        ".. versionadded:: :py:func:`x`",
    ],
)
def test_cleaning_removes_noise(noise):
    tokens, notes = fit_tokens([f"cats purr {noise} dogs bark"])
    assert tokens.row(0) == ["cats", "purr", "dogs", "bark"]
    assert "Removed from the text" in notes or noise.startswith("&")
    assert len(get_words(f"cats purr {noise} dogs bark", clean=False)) > 4


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a List<String> value", "string"),
        ("if price <limit and cost> zero", "cost"),
        ("The ingredients follow:\nflour", "ingredients"),
        ("long prose " * 20 + "as the poet wrote:\nverse", "poet"),
        ("intro\nMANAGEMENT DISCUSSION AND ANALYSIS OF THE FINANCIAL CONDITION\nend", "management"),
        ("send an email or EMAILS", "email"),
        ("the [name](https://example.org) field", "name"),
        (r"open C:\new\reports", "reports"),
        ("Try sorting:\n>>> sorted(x)", "sorting"),
        ("Speaker: Ann\nTopic: rivers\nPlace: hall\n\ntalk", "rivers"),
        ("ask about @cached(size) in ASP.NET", "cached"),
    ],
)
def test_cleaning_keeps_text_that_resembles_noise(text, kept):
    assert kept in get_words(text)


def test_cleaning_keeps_only_subject_of_mail_headers():
    headers = "Path: relay!hub\nFrom: Jane Doe\nSubject: Otters\nOrganization: Example\n University\nLines: 2\n"
    for line_end in ("\n", "\r\n"):
        assert get_words((headers + "\nrivers rise").replace("\n", line_end)) == ["otters", "rivers", "rise"]


FOOTER = "This U.S. message is “strictly” confidential and solely for the addressee. Delete mistaken copies."


@pytest.mark.parametrize("separator", ["\n", ". "])
def test_boilerplate_is_removed_in_fit_and_apply(separator):
    tokens, notes = fit_tokens([make_prose(seed) + separator + FOOTER for seed in range(6)])
    assert tokens.row(0) == make_prose(0).split()
    assert "boilerplate" in notes
    assert apply_tokenizer(tokens, [make_prose(99) + separator + FOOTER]).row(0) == make_prose(99).split()
    assert "confidential" in apply_tokenizer(tokens, [FOOTER]).row(0), "a text is never emptied"
    assert "confidential" in fit_tokens(
        [make_prose(seed) + separator + FOOTER for seed in range(6)], boilerplate="keep"
    )[0].row(0)


def test_boilerplate_excludes_short_repeated_sentences():
    tokens, _ = fit_tokens([make_prose(seed) + (". Delivery was late." if seed < 8 else "") for seed in range(200)])
    assert "delivery" in tokens.row(0)


def test_boilerplate_is_kept_in_templated_corpus():
    rng, sentences = random.Random(0), [make_prose(seed) for seed in range(30)]
    tokens, _ = fit_tokens([". ".join([*rng.sample(sentences, 4), make_prose(100 + seed, 5)]) for seed in range(100)])
    assert len(tokens.words) == 100 * (4 * 12 + 5)


def test_empty_documents_keep_rows_and_are_reported():
    ctx = tf.Context()
    tokens = tokenize(tf.Corpus.of(["cats purr", "the of", "dogs bark", None, float("nan")], "abcde"), ctx)
    assert [tokens.row(row) for row in range(3)] == [["cats", "purr"], [], ["dogs", "bark"]]
    assert tokens.rows.ids.tolist() == list("abcde")
    assert "3 documents are empty after tokenization: 'b', 'd', 'e'." in ctx.notes


@pytest.mark.parametrize(
    ("texts", "cause"),
    [([], "no documents"), (["", None], "blank"), (["the of", "12 <br>"], "tokenize removed markup .* function words")],
)
def test_corpus_without_words_raises_error_with_cause(texts, cause):
    with pytest.raises(tf.UserError, match=cause):
        fit_tokens(texts)


def test_duplicates_share_one_row():
    texts = ["cats purr", "dogs bark", "cats purr"]
    rows = fit_tokens(texts)[0].rows
    assert (rows.document.tolist(), rows.original.tolist()) == ([0, 1], [0, 1, 0])
    assert len(fit_tokens(texts, duplicates="each")[0].rows) == 3


@pytest.mark.parametrize("end", [". ", " "])
def test_passages_cover_long_document(end):
    text = "é " + end.join(make_prose(seed, 7) for seed in range(60))
    tokens, _ = fit_tokens(["short text", text, "more text"], passage_words=20)
    rows = np.flatnonzero(tokens.rows.document == 1)
    passages = [text[start:stop] for start, stop in tokens.rows.spans[rows]]
    assert len(rows) == 21
    assert "".join(passages) == text
    assert [passage.replace(".", "").replace("é", "").split() for passage in passages] == list(map(tokens.row, rows))
    assert all(passage.endswith(end) for passage in passages[:-1])


def test_oversized_document_error_names_id(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(tf.UserError, match=r"document '1': .* Split it"):
        fit_tokens(["cats", "dogs " * 300])


SENTENCES = {
    "bg": "Правителството не каза какво ще стане с цените, които са високи за всички",
    "ca": "El govern no ha dit res sobre els preus, però això és greu per a les famílies amb fills",
    "hr": "Vlada nije rekla što će biti s cijenama koje su visoke zbog rata",
    "de": "Die Regierung hat sich nach dem Krieg nicht mit der Frage befasst, und das war auch ein Fehler",
    "en": "The war was long and many would die, but the man in the hat had been there for all of it",
    "es": "El gobierno no ha dicho nada sobre los precios del trabajo y las familias están sin dinero",
    "fr": "Le gouvernement n'a pas dit ce qui est dans les textes et nous sommes pour une réforme",
    "it": "Il governo non ha detto che cosa sono gli aiuti per le famiglie della città",
    "nl": "De regering heeft niet gezegd wat er met het geld van een stad zal gebeuren",
    "pt": "O governo não disse que os preços são uma ameaça para as famílias do país e isso é grave",
    "ru": "Правительство не сказало, что будет с ценами на нефть и как это отразится",
    "ja": "京都の観光はとても楽しかったです",
    "th": "รัฐบาลประกาศนโยบายเศรษฐกิจใหม่",
    "zh": "我们研究主题模型",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_language_is_detected_and_reported(language):
    tokens, notes = fit_tokens([SENTENCES[language]])
    assert tokens.learned["languages"] == [language]
    assert LANGUAGE_NAMES[language] in notes


def test_language_detection_ignores_isolated_foreign_words():
    assert fit_tokens(["die hard", "war peace", "la la land"])[0].row(1) == ["war", "peace"]


def test_stop_list_is_selected_per_text():
    tokens, _ = fit_tokens([SENTENCES["de"], SENTENCES["en"]])
    assert tokens.row(0) == ["regierung", "krieg", "frage", "befasst", "fehler"]
    assert tokens.row(1) == ["war", "long", "die", "man", "hat"]


def test_stop_list_is_selected_per_sentence():
    mixed = f"{SENTENCES['de']}. {SENTENCES['de']}.\n{SENTENCES['en']}. Im Krieg war Hunger."
    tokens, _ = fit_tokens([SENTENCES["de"], SENTENCES["en"], mixed])
    assert tokens.row(2) == [*tokens.row(0) * 2, *tokens.row(1), "krieg", "hunger"]


def test_undetected_language_is_reported():
    assert "none detected, so assuming English" in fit_tokens([make_prose(0)])[1]


def test_language_accepts_code_or_name():
    assert get_words("der Krieg", language="German") == get_words("der Krieg", language="de-AT") == ["krieg"]
    with pytest.raises(tf.UserError, match="unknown language 'xx'"):
        get_words("text", language="xx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_stop_words_file_is_not_needed_by_apply(tmp_path, encoding):
    path = tmp_path / "stop.txt"
    path.write_text("Café\r\n# dogs\r\nCATS, purr\r\n", encoding=encoding)
    tokens, _ = fit_tokens(["café cats purr dogs"], stop_words=path)
    path.unlink()
    assert tokens.row(0) == apply_tokenizer(tokens, ["café cats purr dogs"]).row(0) == ["dogs"]


@pytest.mark.parametrize(
    "content",
    ["cats;purr", '["cats", "purr"]', "'cats'\t'purr'", "cats  | dogs are fine\npurr # dogs too", "cats-purr"],
)
def test_stop_words_file_accepts_common_layouts(tmp_path, content):
    (path := tmp_path / "stop.txt").write_text(content, encoding="utf-8")
    assert get_words("cats purr dogs", stop_words=path) == ["dogs"]


def test_keep_words_override_stop_lists():
    assert get_words("Go is what the WHO uses", keep_words=["go", "WHO"]) == ["go", "who"]


def test_single_kanji_is_kept_as_noun_only():
    assert get_words("京都の寺に行って、茶を飲んだ", language="ja") == ["京都", "寺", "茶"]


def test_chinese_words_are_learned_from_corpus():
    rng, letters = random.Random(0), iter(map(chr, range(0x7000, 0x8000)))
    planted = ["".join(next(letters) for _ in range(length)) for length in [2] * 30 + [3] * 10]
    expected = [rng.choices(planted, k=8) for _ in range(200)]
    tokens, _ = fit_tokens(["".join(sentence) for sentence in expected])
    assert [tokens.row(row) for row in range(200)] == expected


def test_unspaced_scripts_are_segmented_in_tiny_corpus():
    tokens, _ = fit_tokens(["我们研究主题模型", "主题模型很有用", "京都でラーメンを食べた", "เศรษฐกิจไทย", "ข่าวเศรษฐกิจ"])
    assert {"主题", "模型"} <= set(tokens.row(0)) & set(tokens.row(1))
    assert {"京都", "ラーメン"} <= set(tokens.row(2))
    assert set(tokens.row(3)) & set(tokens.row(4))


def test_icu_segments_by_dictionary():
    pytest.importorskip("icu4py")
    assert get_words("𠮷 我们研究主题模型", segmenter="icu", language="zh") == ["研究", "主题", "模型"]
    assert get_words("รัฐบาลประกาศนโยบาย", segmenter="icu") == ["รัฐบาล", "ประกาศ", "นโยบาย"]
    assert get_words("新しいカメラを見ました", segmenter="icu", language="zh") == ["新しい", "カメラ"]
