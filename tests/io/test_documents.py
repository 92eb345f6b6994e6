import sys
from email.message import EmailMessage

import pytest

import topicflow as tf


def build_pdf(text):
    """Return a minimal PDF. PDFium rebuilds the missing cross-reference table."""
    content = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
    return f"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] /Contents 4 0 R
  /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >> >> endobj
4 0 obj <</Length {len(content)}>> stream
{content}
endstream endobj
trailer <</Root 1 0 R>>
"""


def test_html_returns_visible_text(read_corpus, write_file):
    page = (
        "<title>Pets</title><style>p {color: red}</style><nav>Home</nav>"
        "<div role=navigation>Next<p hidden>Up</p></div><p>Cats &amp; k<b>it</b>tens<br>purr</p>"
        "<table><tr><td>one<td>two</table><script>var hidden</script><!-- note -->"
    )
    assert read_corpus(write_file("a.html", page)).texts == ["Pets\nCats & kittens\npurr\none\ntwo"]


def test_html_uses_declared_encoding(read_corpus, write_file):
    assert read_corpus(write_file("a.html", '<meta charset="windows-1251"><p>Кошки'.encode("cp1251"))).texts == [
        "Кошки"
    ]


def test_markdown_markup_is_removed(read_corpus, write_file):
    text = "---\nlayout: post\n---\n# Pets\n\nCats *purr* in [baskets](http://a.example).\n"
    assert read_corpus(write_file("a.md", text)).texts == ["Pets\nCats purr in baskets."]


@pytest.mark.parametrize(("subtype", "body"), [("plain", "Un café serré"), ("html", "<p>Un <b>café</b> serré")])
def test_email_returns_subject_and_decoded_body(read_corpus, write_file, subtype, body):
    message = EmailMessage()
    message["Subject"], message["From"] = "Été", "jane@example.org"
    message.set_content(body, subtype=subtype, charset="iso-8859-1", cte="base64")
    message.add_attachment("not this", filename="a.txt")
    assert read_corpus(write_file("a.eml", bytes(message))).texts == ["Été\n\nUn café serré"]


def test_pdf_returns_text_and_reports_scans(read_corpus, write_file):
    pytest.importorskip("pypdfium2")
    write_file("docs/a.pdf", build_pdf("Cats purr"))
    corpus = read_corpus(write_file("docs/scan.pdf", build_pdf("")).parent)
    assert corpus.texts == ["Cats purr", ""]
    assert "'scan.pdf'" in corpus.notes
    with pytest.raises(tf.UserError, match=r"bad\.pdf cannot be read"):
        read_corpus(write_file("bad.pdf", "not a PDF"))


def test_docx_includes_tables(read_corpus, tmp_path):
    document = pytest.importorskip("docx").Document()
    document.add_paragraph("Cats p").add_run("urr")
    document.add_table(1, 1).cell(0, 0).text = "Dogs bark"
    document.save(path := tmp_path / "a.docx")
    assert read_corpus(path).texts == ["Cats purr\n\nDogs bark"]


def test_docx_text_boxes_and_tracked_moves_are_read_once(read_corpus, tmp_path):
    docx = pytest.importorskip("docx")
    text_box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    document = docx.Document()
    paragraph = f"""<w:p {docx.oxml.ns.nsdecls("w")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">
        <w:moveFrom><w:r><w:t>Moved</w:t></w:r></w:moveFrom><w:del><w:r><w:delText>Deleted</w:delText></w:r></w:del>
        <w:moveTo><w:r><w:t>Moved</w:t></w:r></w:moveTo>
        <w:r><mc:AlternateContent>
            <mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback>
        </mc:AlternateContent></w:r>
        <w:r><w:t>After</w:t></w:r>
    </w:p>"""
    document.element.body.insert(0, docx.oxml.parse_xml(paragraph))
    document.save(path := tmp_path / "a.docx")
    assert read_corpus(path).texts[0].split() == ["Moved", "Boxed", "After"]


def test_docx_transcript_has_no_labels_or_times(read_corpus, tmp_path):
    document = pytest.importorskip("docx").Document()
    document.add_paragraph("0:0:0.0 --> 0:0:1.5\nLee, Kim (Guest)\nYes")
    document.add_paragraph("0:0:2.0 --> 0:0:13.25\nBo van Dam\nYes")
    document.save(path := tmp_path / "a.docx")
    corpus = read_corpus(path)
    assert (corpus.texts, corpus.metadata["speaker"]) == (["Yes", "Yes"], ["Lee, Kim (Guest)", "Bo van Dam"])


def test_missing_extra_error_names_extra(read_corpus, write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(tf.UserError, match="`documents` extra"):
        read_corpus(write_file("a.pdf", build_pdf("x")))


def test_html_depth_limit_is_enforced(read_corpus, write_file):
    assert read_corpus(write_file("a.html", "<div><p>x<br></div>" * 6000)).texts == ["\n".join("x" * 6000)]
    with pytest.raises(tf.UserError, match="HTML nesting exceeds the limit of 10,000"):
        read_corpus(write_file("a.html", "<div></span>" * 100_000))
