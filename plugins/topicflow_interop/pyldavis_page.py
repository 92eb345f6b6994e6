"""Corrections to the data that pyLDAvis embeds in its HTML page. Importing this module requires pyLDAvis."""

from typing import Any

from pyLDAvis import PreparedData


class PageData(PreparedData):
    """Prepared data that supports zero-based topic numbers and is safe to embed in HTML."""

    def to_dict(self) -> dict[str, Any]:
        """Return the data with one-based topics in `token.table`, as the page's script expects for any start_index."""
        data = super().to_dict()
        offset = 1 - min(self.topic_order)
        data["token.table"]["Topic"] = [topic + offset for topic in data["token.table"]["Topic"]]
        return data

    def to_json(self) -> str:
        """Return JSON with `<` escaped, so that no word can close the enclosing script element."""
        return super().to_json().replace("<", "\\u003c")
