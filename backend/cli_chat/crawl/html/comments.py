"""Removing what others wrote on a page: comments, reviews, testimonials and forum posts."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from cli_chat.crawl.html.parsing import ParsedHtml
from cli_chat.crawl.html.structured_data import Item, type_of
from cli_chat.crawl.html.tree import BLOCKS, CELLS, HEADINGS, Node
from cli_chat.crawl.html.words import pattern

_POST_NAME = re.compile(
    r"\b(?=[abcdfgjklmoprtuwy])(?<!has-)(?<!no-)(?<!with-)(?<!tag-)(?<!category-)"
    r"(comments?(?!-(open|closed))|commentlist|recentcomments|reviews?|replies|testimonials?|ugc"
    r"|kommentare?|commentaires?|comentarios?|avis|bewertung(en)?|resenas?|guestbook"
    r"|(forum|topic|crawler|message-)-(post|reply)|postbody|bbpress|bbp|wpforo"
    r"|disqus|wpdiscuz|jdgm|yotpo|loox|okendo)\b"
)
_BYLINE = re.compile(r"[\"“„«]|[\w .]{1,25}(:| says| wrote| said)")
_POST_TYPE = re.compile(r"\b(Comment|UserComments|Review|DiscussionForumPosting)\b")
_POST_ROLES = {"comment", "review", "reviews", "reviewBody", "suggestedAnswer"}
_SIGNATURE_NAME = re.compile(r"author|avatar|rating|\bstars?\b|reviewer|user-?name|rounded-circle")
_FORUM = (
    "html#XF, body#phpbb, body.bbpress.single, meta[name=generator]:is([content^=Discourse],"
    "[content^=vBulletin]), [itemtype$=DiscussionForumPosting] h1, [itemtype$=QAPage] h1"
)
_NEVER_A_POST = {"pre", "code", "tr", *CELLS, *HEADINGS}


def is_forum_thread(parsed: ParsedHtml, items: list[Item]) -> bool:
    """True if readers wrote the whole page, with its title."""
    is_post = any("ForumPosting" in type_of(item) or "suggestedAnswer" in item for item in items)
    return is_post or parsed.tree.css_first(_FORUM) is not None


def remove_comments(parent: Node, kept: set[Node]) -> Iterator[Node]:
    """Take readers' words out of the tree, and yield each part that was removed."""
    for node in parent.elements():
        if node.parent is None or node.tag in ("pre", "code", "svg", "a", "strong", "em"):
            continue
        parts = [node] if node not in kept and _is_post(node) else _thread_after(node, kept)
        for part in parts:
            part.remove()
        yield from parts or (remove_comments(node, kept) if node.first else ())


def _is_post(node: Node) -> bool:
    """True if an element's markup says that it is a reader's post, or a list of them."""
    is_block = node.tag in BLOCKS or "-" in node.tag or "itemprop" in node.attrs
    if not (node.size and is_block and (node.attrs or node.names)) or node.tag in _NEVER_A_POST:
        return False
    kind, label = node.get("itemtype") or node.get("typeof"), node.get("aria-label")
    if _POST_ROLES & {node.get("itemprop"), node.get("role")} or _POST_TYPE.search(kind):
        return True
    if "data-comment-id" in node.attrs or (label and pattern("comment_words").fullmatch(label)):
        return True
    is_named = node.is_named(_POST_NAME) or _POST_NAME.search(node.get("data-hook"))
    if not is_named or (node.tag == "p" and node.names == "comment"):  # that is a remark
        return False
    # A section on tax reviews may be named for its heading. Then the heading decides.
    heading = node.find(*HEADINGS, within=3)
    title = heading.text.lower() if heading else ""
    in_id = set(re.findall("[a-z]+", node.get("id").lower()))
    is_titled = "review" in title or (in_id and in_id <= set(re.findall("[a-z]+", title)))
    return not is_titled or _is_signed(node) or bool(re.match(r"\d+ \w*review", title))


def _thread_after(opener: Node, kept: set[Node]) -> list[Node]:
    """Return a heading such as "3 comments", or a comment form, with the posts that follow it."""
    if opener.tag == "textarea":
        label = opener.get("placeholder")
        opener = next((each for each in opener.ancestors() if each.tag == "form"), opener)
    elif opener.tag in HEADINGS and opener.size < 120 and opener not in kept:
        label = opener.text
    else:
        return []
    is_certain = _counts_posts(label) or pattern("reader_words").search(label)
    phrases = pattern("comment_words").findall(label)
    if not is_certain and not any(" " in each or each == label.strip(" :") for each in phrases):
        return []

    def belongs(node: Node) -> bool:
        heading = node if node.tag in HEADINGS else node.find(opener.tag, within=4)
        return node not in kept and not (heading and heading.tag <= opener.tag)

    start = opener.wrapper() if opener.size else opener
    posts = list(islice(takewhile(belongs, start.beside()), 5))
    is_thread = is_certain or any(_is_signed(each) or _has_byline(each) for each in posts)
    return [start, *takewhile(belongs, start.beside())] if is_thread and start not in kept else []


def _counts_posts(heading: str) -> bool:
    """True for "3 comments", "Reviews (3)" and "3 thoughts on ‘Returns’"."""
    rest, found = pattern("comment_words", "post_words").subn("", heading, count=1)
    return bool(found and re.fullmatch(r"\W*\d+\W*|\d+ +\w* ?[“„«‘\"].*", rest))


def _has_byline(node: Node) -> bool:
    """True if a block opens with a name or a quotation mark, or has a short line and more."""
    sizes = [piece.size for piece in islice(node.pieces(), 2)]
    return bool(_BYLINE.match(node.text)) or (
        len(sizes) > 1 and min(sizes) < 40 and node.tag != "p"
    )


def _is_signed(node: Node) -> bool:
    """True if a block shows who wrote it or when, or gives stars."""
    return "★" in node.text or any(
        each.tag in ("time", "cite", "blockquote") or each.is_named(_SIGNATURE_NAME)
        for each in (node, *islice(node.descendants(), 60))
    )
