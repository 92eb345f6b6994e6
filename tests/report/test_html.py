import json

from topicflow_report.html import render_page


def test_render_page_omits_passages_beyond_size_limit(parse_page_data):
    page = render_page({"complete": True}, [json.dumps({"text": "<字" * 1000}, ensure_ascii=False)] * 2000)
    assert 9e6 < len(page.encode()) < 1e7
    assert not parse_page_data(page)["complete"]
