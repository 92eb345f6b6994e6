"""Assembly of the assets and a report's data into one self-contained HTML page."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from topicflow_report.json_encoding import encode_json, escape_json

MAX_PAGE_BYTES = 9_800_000
# The scripts are concatenated in this order, and share one module scope.
_SCRIPT_NAMES = (
    "dom",
    "routing",
    "data",
    "api",
    "edits",
    "downloads",
    "charts",
    "passages",
    "analyses",
    "topics",
    "map",
    "trends",
    "method",
    "edit_view",
    "summary",
    "search",
    "document_views",
    "app",
)


def render_page(data: dict[str, Any], passages: Sequence[str] = ()) -> str:
    """Return the HTML page.

    Args:
        data: The page's JSON data, without `passages`.
        passages: JSON-encoded passages in priority order. Those that would exceed `MAX_PAGE_BYTES` are omitted.
    """
    template, assets = Template(_read_asset("page.html")), _load_assets()
    available_bytes = MAX_PAGE_BYTES - len(template.substitute(assets, policy="", data=encode_json(data)).encode())
    passages = [escape_json(passage) for passage in passages]  # a loaded result is untrusted input
    cumulative_bytes = np.cumsum([len(passage.encode()) + 1 for passage in passages])
    passage_count = int(np.searchsorted(cumulative_bytes, available_bytes))
    data = {**data, "complete": data.get("complete", False) and passage_count == len(passages)}
    payload = f'{encode_json(data)[:-1]},"passages":[{",".join(passages[:passage_count])}]}}'
    return template.substitute(assets, policy=_build_security_policy(is_served="served" in data), data=payload)


def wrap_in_iframe(page: str) -> str:
    """Return a sandboxed iframe that isolates `page` from the enclosing notebook."""
    style = "width:100%;height:760px;border:1px solid #8884;border-radius:8px"
    sandbox = "allow-scripts allow-downloads"
    return f'<iframe title="Topic report" sandbox="{sandbox}" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _build_security_policy(*, is_served: bool) -> str:
    """Return a Content Security Policy that allows only the bundled assets, and requests only if `is_served`."""
    assets = _load_assets()
    return "; ".join(
        [
            "default-src 'none'",
            f"script-src {_format_hash_source(assets['charts'])} {_format_hash_source(assets['script'])}",
            f"style-src {_format_hash_source(assets['style'])}",
            "img-src data:",
            "connect-src 'self'" if is_served else "connect-src 'none'",
            "base-uri 'none'",
            "form-action 'none'",
            "require-trusted-types-for 'script'",
        ]
    )


@cache
def _load_assets() -> dict[str, str]:
    return {
        "style": _read_asset("base.css") + _read_asset("views.css"),
        "licenses": _read_asset("vendor/LICENSES.txt"),
        "charts": _read_asset("vendor/chart-4.6.4.umd.min.js"),
        "script": "\n".join(_read_asset(f"{name}.js") for name in _SCRIPT_NAMES),
    }


def _read_asset(name: str) -> str:
    return files("topicflow_report").joinpath("assets", *name.split("/")).read_text(encoding="utf-8")


def _format_hash_source(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
