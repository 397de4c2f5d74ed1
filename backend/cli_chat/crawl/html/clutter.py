"""Removing what is not a page's own text: menus, banners and controls, the header and footer."""

import re
from itertools import islice

from cli_chat.crawl.html.parsing import may_hold_contact
from cli_chat.crawl.html.tree import CELLS, HEADINGS, TEXT, Node
from cli_chat.crawl.html.words import pattern
from cli_chat.text.money import has_amount

_FORM_CONTROLS = {"input", "textarea", "select", "button", "label", "search"}
_NAVIGATION_ROLES = {"navigation", "menu", "menubar", "search", "toolbar"}
_LANDMARKS = {"banner": "header", "contentinfo": "footer", "complementary": "aside"}
_ALWAYS_TEXT = {"li", "ul", "span", "strong", "b", "em", "code", "br", "td", "tr"}
_MAY_BE_BANNER = {"div", "section", "aside", "dialog", "form", "p", "footer"}
_CONTENT = {"main", "article", "blockquote", "figure", "li"}

_FOOTER_NAME = re.compile(r"\b(sub)?(footer|colophon)\b")
_HEADER_NAME = re.compile(
    r"(^| )((site|main|global|top|elementor-location)-)?header( |$)|header-group"
    r"|\b(top-?bar|announcement-bar|promo-bar)\b"
)
_HERO_NAME = re.compile(r"\b(hero|masthead|jumbotron|cover|intro)\b")
_LOCAL_NAME = re.compile(r"\b(card|modal|panel|post|entry|article|table|plan|pric\w+|blockquote)\b")
_MENU_NAME = re.compile(
    r"\b(nav|navbar|navigation|menu|breadcrumbs?|sidebar|pagination|pager|toc|skip|share|sharing"
    r"|social|header|footer|tags|lang|language|switcher)\b"
)
_NOISE_NAME = re.compile(
    r"\b(breadcrumbs?|headerlink|hash-link|linenos?|slick-cloned"
    r"|swiper-slide-duplicate|preloader|comment-respond|star-rating|add-to-cart-button"
    r"|cart-(drawer|notification)|(mini|ajax|side|sidebar)-?cart)\b"
)
_COOKIE_NAME = re.compile(
    r"cookie|cookiebot|consent|gdpr|rgpd|onetrust|didomi|tarteaucitron|usercentrics|cmplz|borlabs"
    r"|iubenda|klaro|osano|axeptio|\b(cc|cky|cmp)-"
)
_BANNER_NAME = re.compile(r"banner|bandeau|(\b|cookie)bar\b|pop-?up|modal|dialog|overlay")
_FLOATING = re.compile(r"\b(fixed|sticky)\b")
_MAX_BANNER = 1_500
_MAX_CARD = 600
_MAX_LABEL = 40


def remove_clutter(body: Node, kept: set[Node]) -> list[Node]:
    """Remove menus and banners. Take out the header, footer and sidebars, and return them."""
    sweep = _Sweep(kept)
    sweep.clean(body, in_content=False)
    return sweep.frame


def remove_controls(body: Node) -> None:
    """Remove buttons and fields, but for those that show a price or are part of a heading."""
    for node in body.elements():
        is_field = node.tag in _FORM_CONTROLS and not node.inside(*HEADINGS, *CELLS, "dt")
        if is_field and node.tag in ("button", "label") and has_amount(node.text):
            node.tag = "div"
            remove_controls(node)
        elif is_field or node.tag == "select" or _is_control_text(node):
            node.remove()
        else:
            remove_controls(node)


class _Sweep:
    def __init__(self, kept: set[Node]) -> None:
        self.frame: list[Node] = []
        self._kept = kept

    def clean(self, parent: Node, *, in_content: bool) -> None:
        for node in parent.elements():
            may_go = node not in self._kept and (bool(node.attrs) or node.tag not in _ALWAYS_TEXT)
            if may_go and _is_noise(node):
                node.remove()
            elif may_go and self._is_frame(node, in_content):
                _clean_frame(node)
                self.frame.append(node)
                node.remove()
            elif may_go and (_is_navigation(node) or _is_menu(node)):
                node.remove()
            elif node.first is not node.last or (node.first and node.first.tag != TEXT):
                opens_content = node.tag in _CONTENT or node.get("role") == "main"
                self.clean(node, in_content=in_content or opens_content)

    def _is_frame(self, node: Node, in_content: bool) -> bool:
        if node.size < _MAX_CARD and any("license" in each.get("rel") for each in node.elements()):
            return True  # the note on the page's licence is a footer, wherever the theme puts it
        kind = _landmark(node)
        if kind == "footer":
            return self._is_site_footer(node, in_content)
        if kind == "header" and not in_content:
            in_card = node.parent not in self._kept and _is_card(node.parent)
            is_local = (in_card or node.inside("section")) and not node.find("nav")
            return not is_local and not _is_hero(node)
        if kind == "aside" and not in_content:
            return not has_amount(node.text) and not node.inside("section")
        return kind == "nav" and not in_content

    def _is_site_footer(self, node: Node, in_content: bool) -> bool:
        if node.inside("article", "blockquote", "figure", "li"):
            return False
        is_beside_main = node.parent in self._kept and (node.tag == "footer" or not in_content)
        return is_beside_main or "©" in node.text or not (in_content or _is_card(node.parent))


def _landmark(node: Node) -> str:
    """Return `header`, `footer` or `aside`, by role, tag or name; or else the element's tag."""
    kind = _LANDMARKS.get(node.get("role"), node.tag)
    if kind in _LANDMARKS.values():
        return kind
    if node.is_named(_FOOTER_NAME) and not node.is_named(_LOCAL_NAME):
        return "footer"
    return "header" if node.is_named(_HEADER_NAME) else kind


def _clean_frame(parent: Node) -> None:
    """Remove a header's or a footer's menus, but for those that hold contact details."""
    for node in parent.elements():
        leads_nowhere = node.tag == "a" and node.get("href").startswith("#")
        is_menu = _is_navigation(node) and not _has_contact(node)
        if is_menu or _is_noise(node) or (leads_nowhere and not re.search(r"[\d@]", node.text)):
            node.remove()
        else:
            _clean_frame(node)


def _is_card(node: Node | None) -> bool:
    """True for a small block, which may have a header and a footer of its own."""
    if node is None or node.tag == "body":
        return False
    return node.size < _MAX_CARD and "©" not in node.text


def _is_hero(header: Node) -> bool:
    """True if a header holds the page's own headline, and not only the site's menu."""
    if header.is_named(_HERO_NAME) and not header.find("nav", "ul"):
        return True
    heading = header.find("h1", "h2", "h3")
    if heading is None or not heading.size:
        return False
    return not heading.inside("nav", "a") and not heading.find("a")


def _has_contact(node: Node) -> bool:
    links = (each.get("href") for each in islice(node.descendants(), 500))
    has_link = any(link.startswith(("tel:", "mailto:")) for link in links)
    return has_link or may_hold_contact(node.text)


def _is_navigation(node: Node) -> bool:
    return node.tag == "nav" or node.get("role") in _NAVIGATION_ROLES


def _is_menu(node: Node) -> bool:
    """True if a block is named like a menu and made of links, unlike a restaurant's menu."""
    if not node.is_named(_MENU_NAME) or node.tag in HEADINGS:
        return False
    if node.tag == "a":
        return "skip" in node.names
    if has_amount(node.text) or ("header" in node.names and node.find(*HEADINGS)):
        return False
    return _linked_size(node) > 0.6 * node.size


def _linked_size(node: Node) -> int:
    return node.size if node.tag == "a" else sum(map(_linked_size, node.elements()))


def _is_noise(node: Node) -> bool:
    if node.tag == "a" and node.get("href").startswith("#") and node.size < 60:
        return bool(pattern("skip_words").match(node.text.lstrip("↑^ ")))
    return node.is_named(_NOISE_NAME) or _is_cookie_banner(node)


def _is_cookie_banner(node: Node) -> bool:
    """True if a block speaks of cookies and asks for consent, as no policy or bakery does."""
    if node.tag not in _MAY_BE_BANNER and "-" not in node.tag:
        return False
    is_named = node.is_named(_COOKIE_NAME) or "cookie" in node.get("aria-label").lower()
    if not is_named and (node.size > _MAX_BANNER or "cookie" not in node.text.lower()):
        return False
    if is_named and node.is_named(_BANNER_NAME) and not has_amount(node.text):
        return True
    parts = list(islice(node.descendants(), 200))
    if _FLOATING.search(f"{node.names} {node.get('style')}"):
        return is_named or any(each.tag == "button" or _gives_consent(each) for each in parts)
    # Without a name, only a block that opens with the subject: others may hold the banner.
    sentences = (each for each in parts if each.tag == TEXT and each.size > _MAX_LABEL / 2)
    texts = [next(sentences, node).block(), *(each for each in parts if each.tag in HEADINGS)]
    is_about_it = is_named or all(pattern("legal_page_words").search(each.text) for each in texts)
    return is_about_it and node.size < 4 * _MAX_BANNER and any(map(_gives_consent, parts))


def _gives_consent(node: Node) -> bool:
    is_button = node.tag == "button" or _stays_on_page(node) or (node.tag == "a" and node.size < 12)
    return is_button and node.size < _MAX_LABEL and bool(pattern("consent_words").search(node.text))


def _is_control_text(node: Node) -> bool:
    """True for a link or a block that only works a widget, such as a slider's "Next"."""
    is_control = node.get("role") == "button" or node.tag == "summary" or _stays_on_page(node)
    if not is_control or node.size > _MAX_LABEL or node.tag in HEADINGS:
        return False
    label = node.text.strip(" .…")
    return not any(map(str.isalnum, label)) or bool(pattern("control_words").fullmatch(label))


def _stays_on_page(node: Node) -> bool:
    return node.tag == "a" and node.get("href")[:1] in ("", "#")
