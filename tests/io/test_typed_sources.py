from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import topicflow as tf
import topicflow_io


def test_xlsx_returns_displayed_values(read_corpus, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["These are notes on the data, which is on the next sheet."])
    sheet = workbook.create_sheet("Data")
    for row in (["Pets"], [], [None, "ID", "Text", "day", "n"], [None, 7, "cats_x000D_\npurr", date(2024, 1, 31), 1.5]):
        sheet.append(row)
    sheet.append([None, 7.0, None, date(2024, 2, 1), "#N/A"])
    sheet["B4"].number_format = "000"
    workbook.save(path := tmp_path / "a.xlsx")
    corpus = read_corpus(path)
    assert (corpus.ids, corpus.texts) == (["007", "7"], ["cats\npurr", ""])
    assert corpus.metadata == {"day": [date(2024, 1, 31), date(2024, 2, 1)], "n": [1.5, None]}
    assert "sheet 'Data'" in corpus.notes
    with pytest.raises(tf.UserError, match="Its sheets are 'Sheet', 'Data'"):
        read_corpus(path, sheet="Other")


def test_parquet_keeps_types(read_corpus, tmp_path):
    columns = {"id": [2**62 + 1, 2], "text": ["cats", None], "zip": ["10115", "80331"], "by": [{"age": 3}, None]}
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    corpus = read_corpus(path)
    assert (corpus.ids, corpus.texts) == ([str(2**62 + 1), "2"], ["cats", ""])
    assert corpus.metadata == {"zip": ["10115", "80331"], "by.age": [3, None]}


def test_read_table_applies_file_rules():
    columns = {"key": [7.0, 8.5], "story": ["cats purr a lot", None], "day": ["31/01/2024", None], "n": [0.5, 1.0]}
    table = tf.Table(table=pa.table(columns))
    corpus = topicflow_io.read_table(table, tf.Context(), id="KEY")
    assert (list(corpus.ids), list(corpus.texts)) == (["7", "8.5"], ["cats purr a lot", ""])
    assert corpus.metadata.to_pydict() == {"day": [date(2024, 1, 31), None], "n": [0.5, 1.0]}
    assert list(topicflow_io.read_table(table, tf.Context()).ids) == ["0", "1"]


def test_read_table_duplicate_id_error_names_both_rows():
    table = tf.Table(table=pa.table({"id": [1, 2, 1], "text": ["a", "b", "c"]}))
    with pytest.raises(tf.UserError, match=r"row 0 and .*row 2"):
        topicflow_io.read_table(table, tf.Context())


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frame_keeps_all_rows(library):
    frame = pytest.importorskip(library).DataFrame({"id": ["007", "7"], "text": ["cats purr", None], "n": [1, 2]})
    corpus = tf.call("read-table", tf.Table.of(frame))
    assert (list(corpus.ids), list(corpus.texts)) == (["007", "7"], ["cats purr", ""])
    assert corpus.metadata.to_pydict() == {"n": [1, 2]}


def test_pandas_types_survive():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"text": ["a", "b"], "month": pd.period_range("2020-01", periods=2, freq="M")})
    frame["size"] = pd.Categorical(["large", "small"], ["small", "large"], ordered=True)
    frame["band"], frame["label"] = pd.cut([9, 1], [0, 5, 10]), pd.Categorical([3, 4])
    metadata = tf.call("read-table", tf.Table.of(frame)).metadata
    assert metadata["month"].to_pylist() == [date(2020, 1, 1), date(2020, 2, 1)]
    assert metadata["label"].to_pylist() == [3, 4]
    restored = metadata.to_pandas()
    assert (restored["size"].min(), restored["band"].max()) == ("small", "(5, 10]")


def test_polars_enum_keeps_order_after_addition():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"text": ["a"], "size": pl.Series(["large"], dtype=pl.Enum(["small", "large"]))})
    fitted = tf.call("read-table", tf.Table.of(frame))
    new = topicflow_io.read_table.apply(fitted, tf.Table.of({"text": ["b"], "size": ["small"]}), tf.Context())
    sizes = tf.Corpus.concat([fitted, new]).metadata["size"].combine_chunks()
    assert (sizes.to_pylist(), sizes.dictionary.to_pylist()) == (["large", "small"], ["small", "large"])
    assert sizes.type.ordered
