"""A route for each view, with a selector that matches once the view has loaded."""

SELECTOR_BY_ROUTE = {
    "view=topics": ".card",
    "view=topic&topic=0": ".passage",
    "view=map": "canvas",
    "view=tree": ".forest",
    "view=trends&by=theme": ".heatmap",
    "view=passages": ".passage",
    "view=search&q=river": ".passage",
    "view=infer&text=river": ".passage",
    "view=document&id=doc-1": ".passage",
    "view=edit": ".edit-table",
    "view=summary": "q",
    "view=method": ".workflow",
}
SERVED_VIEWS = "view=search", "view=infer", "view=document"
