"""Corrections for the tables that particular services export, whichever file format they are in."""

import html
import re
from dataclasses import replace

from .batches import Batch, Column
from .column_names import find_first_column, match_column

# The columns that may hold a tweet's text, the most complete first. A retweet's own text is cut off.
_TWEET_COLUMNS = (
    *(f"retweeted_status.{name}" for name in ("extended_tweet.full_text", "full_text", "text")),
    *("note_tweet.text", "extended_tweet.full_text", "full_text", "text"),
)
_TWEET_MARKERS = ("truncated", "retweet_count", "edit_history_tweet_ids", *_TWEET_COLUMNS[:5])
_PLACEHOLDERS = ("[deleted]", "[removed]", "[No abstract available]")
_COPYRIGHT_PATTERN = re.compile(
    r"\s(?:Copyright )?(?:©|\(C\)|\(Psyc\w+ Database Record) ?[\w ,.()]{0,40}?(?:19|20)\d\d\b.{0,200}$"
)
# Web of Science (two layouts), IEEE Xplore, and Scopus or Zotero.
_TITLE_COLUMNS = ("TI", "Article Title", "Document Title", "Title")
_SYNONYMS = {
    "year": ("PY", "Publication Year", "PubYear"),
    "authors": ("AF", "AU", "Author", "Author Names"),
    "venue": ("SO", "Source title", "Publication Title", "container-title"),
    "keywords": ("DE", "Author Keywords", "Manual Tags"),
}


def normalize_export(batch: Batch) -> Batch:
    """Return `batch` with whole tweets, without placeholders for absent text, and with common bibliographic columns."""
    names = batch.columns.keys()
    if names & _TWEET_MARKERS and (sources := [name for name in _TWEET_COLUMNS if name in names]):
        rows = zip(*map(batch.get_cells, sources), strict=True)
        texts = [html.unescape(next(filter(None, cells), "")) for cells in rows]
        columns = {
            name: column for name, column in batch.columns.items() if name not in sources[:-1] or name == "full_text"
        }
        return replace(batch, columns=columns | dict.fromkeys(columns.keys() & {"full_text"} | {"text"}, texts))
    if {"rawContent", "retweetCount"} <= names:  # snscrape
        return replace(batch, text_columns=("rawContent",))
    if match_column("selftext", names) or (match_column("subreddit", names) and match_column("body", names)):
        text_columns = filter(None, (match_column(name, names) for name in ("title", "selftext", "body")))
        cleaned = {name: list(map(html.unescape, _clean_cells(batch, name))) for name in text_columns}
        return replace(batch, columns=batch.columns | cleaned, text_columns=tuple(cleaned))
    if abstract := "AB" if {"TI", "AB"} <= names else find_first_column(("Abstract", "Abstract Note"), batch.columns):
        return _normalize_bibliography(batch, abstract)
    return batch


def _normalize_bibliography(batch: Batch, abstract: str) -> Batch:
    # In Web of Science, ID holds the Keywords Plus.
    columns: dict[str, Column] = {
        "keywords_plus" if (name, abstract) == ("ID", "AB") else name: column for name, column in batch.columns.items()
    }
    if batch.get_lists(abstract) is None:
        columns[abstract] = list(map(_remove_copyright, _clean_cells(batch, abstract)))
    for name, synonyms in _SYNONYMS.items():
        source = find_first_column((name, *synonyms), batch.columns)
        if source and batch.get_lists(source) is None:
            target = match_column(name, columns) or name
            if name in ("authors", "keywords"):
                columns[target] = [
                    list(filter(None, map(str.strip, cell.split(";")))) for cell in batch.get_cells(source)
                ]
            else:
                columns[target] = batch.columns[source]
    title = None if match_column("text", batch.columns) else find_first_column(_TITLE_COLUMNS, batch.columns)
    return replace(batch, columns=columns, text_columns=(title, abstract) if title else ())


def _remove_copyright(abstract: str) -> str:
    return (
        _COPYRIGHT_PATTERN.sub("", abstract)
        if "©" in abstract or "(C)" in abstract or "(Psyc" in abstract
        else abstract
    )


def _clean_cells(batch: Batch, column_name: str) -> list[str]:
    return ["" if cell in _PLACEHOLDERS else cell for cell in batch.get_cells(column_name)]
