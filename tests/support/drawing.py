"""Draws the viewer's pages in this process, and reads what they show."""

import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

from streamlit.testing.v1 import AppTest


def _draw(store_path, page_path):
    from unittest.mock import patch

    import streamlit as st

    from inview.ingest.store.library import Store
    from inview.viewer.web.frame import main
    from inview.viewer.web.state.site import Site

    navigation = st.navigation

    def only_this_page(pages, **options):
        return navigation([page for page in pages if page.url_path == page_path], **options)

    with patch.object(st, "navigation", only_this_page):
        main(Site(Store(store_path)))


def opened(store, url):
    parts = urlsplit(url)
    app = AppTest.from_function(_draw, args=(store.path, parts.path), default_timeout=120)
    app.query_params.update(parse_qs(parts.query))
    return app.run()


def html(app):
    """The page's own HTML, without the menu and the tabs."""
    assert not app.exception
    bodies = (element.proto.body for element in app.get("html"))
    return "".join(body for body in bodies if body.startswith('<div class="iv">') and "<nav" not in body)


def words(app):
    return unescape(re.sub("<[^>]*>", "", html(app)))


def verdict(app):
    return unescape(re.sub("<[^>]*>", "", re.search('class="verdict">(.*?)</p>', html(app))[1]))


def links(app):
    return list(map(unescape, re.findall('href="([^"]*)"', html(app))))


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()
