"""Scaling of vectors to unit norm."""

from typing import Any

from ..interfaces import TransformationABC
from ..matutils import unitvec
from ..vectors import Corpus


class NormModel(TransformationABC):
    """Divides a vector by its `l1` or `l2` norm. `norms` holds the normalized documents of `corpus`."""

    def __init__(self, corpus: Corpus | None = None, norm: str = "l2") -> None:
        self.norm = norm
        self.norms = [] if corpus is None else list(map(self.normalize, corpus))

    def normalize(self, bow: Any) -> Any:
        return unitvec(bow, self.norm)

    transform_document = normalize
