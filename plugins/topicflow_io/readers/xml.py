"""The XML exports of PubMed and EndNote."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

lazy from defusedxml.ElementTree import iterparse

from .. import limits
from ..batches import Batch
from ..files import InputFile
from ..options import ReadOptions
from .bibliography import Fields, batch_references, map_columns


@dataclass(frozen=True)
class XmlLayout:
    """An XML format with one element for each reference.

    Attributes:
        prefix_pattern: Matches the start of a file.
        record_tags: The names of those elements.
        columns: For each output column, its paths within a record in order of preference, separated by spaces.
    """

    prefix_pattern: str
    record_tags: tuple[str, ...]
    columns: dict[str, str]

    def read(self, file: InputFile, options: ReadOptions) -> Iterator[Batch]:
        """Yield the records of `file`."""
        return batch_references(file, self._parse(file), self.columns, unit="record")

    def _parse(self, file: InputFile) -> Iterator[tuple[int, Fields]]:
        paths, record_count, record_offset = " ".join(self.columns.values()).split(), 0, 0
        with file.open() as stream:
            for _, element in iterparse(stream):
                limits.check_document_size(f"{file.name}, record {record_count + 1}", stream.tell() - record_offset)
                if element.tag in self.record_tags:
                    record_count, record_offset = record_count + 1, stream.tell()
                    yield record_count, {path: list(map(_get_text, element.iterfind(path))) for path in paths}
                    element.clear()


def _get_text(element: Any) -> str:
    if element.find("LastName") is not None:
        return ", ".join(filter(None, map(element.findtext, ("LastName", "ForeName"))))
    return element.get("name") or " ".join("".join(element.itertext()).split())


XML_LAYOUTS = {
    "pubmed-xml": XmlLayout(
        r"(?:<[?!][^>]*>\s*)*<PubmedArticleSet\b",
        ("PubmedArticle", "PubmedBookArticle"),
        map_columns(
            ".//ArticleTitle .//BookTitle",
            ".//Abstract/AbstractText .//AbstractText",
            ".//PubDate/Year .//PubDate/MedlineDate",
            ".//AuthorList/Author",
            ".//Journal/Title .//BookTitle",
            ".//Keyword .//DescriptorName",
            ".//PublicationType",
            "*/ArticleIdList/ArticleId[@IdType='doi'] .//ELocationID[@EIdType='doi']",
            "*/PMID",
        ),
    ),
    "endnote-xml": XmlLayout(
        r"(?:<[?!][^>]*>\s*)*<xml>\s*<records>",
        ("record",),
        map_columns(
            "titles/title",
            "abstract",
            "dates/year",
            "contributors/authors/author",
            "titles/secondary-title periodical/full-title",
            "keywords/keyword",
            "ref-type",
            "electronic-resource-num",
            "accession-num",
        ),
    ),
}
