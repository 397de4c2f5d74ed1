import pytest

from cli_chat.crawl.results import UnusableError
from tests.crawl.html.reading import lines, read

PAGE = "<main><article><h1>Returns</h1><p>Within 14 days.</p></article>{}</main>"
SCAM = (
    "<p>Post is free. <a href=tel:2025550199>202-555-0199</a> <a href=//x.example>Contact</a></p>"
)
THREADS = {
    "wordpress": "<div id=comments class=comments-area><h2>1 thought</h2><ol><li>{}</ol></div>",
    "wordpress blocks": "<ol class=wp-block-comment-template><li class='comment even'>{}</ol>",
    "woocommerce": "<div id=reviews class=woocommerce-Reviews><h2>1 review for Mug</h2>{}</div>",
    "shopify": "<div class=article-template__comments><article id=7>{}</article></div>",
    "judge.me": "<div class=jdgm-rev><span>Sam</span>{}</div>",
    "disqus": "<div id=disqus_thread>{}</div>",
    "drupal": "<article data-comment-user-id=0 class=js-comment><b>Sam</b>{}</article>",
    "one comment": "<div class=comment><h4>Sam</h4>{}</div>",
    "one review": "<div class=review-card><span>★★★★☆</span>{}</div>",
    "no name": "<div class=ti-review-content>{}</div>",
    "a label": "<section aria-label=Comments>{}</section>",
    "a byline": "<h2>Comments</h2><p>Sam wrote:</p>{}",
    "microdata": "<div itemscope itemtype=https://schema.org/Comment>{}</div>",
    "microformat": "<div class='p-comment h-cite'><b>Sam</b>{}</div>",
    "forum": "<div class=forum-post>{}</div>",
    "testimonial": "<figure class=testimonial>{}</figure>",
    "german": "<section class=kommentare>{}</section>",
    "a count": "<section><h2>2 Comments</h2><div><h3>Sam</h3>{}</div></section>",
    "a count after": "<h3>Commentaires (1)</h3><ul><li>{}</ul>",
    "a dated reply": "<h2>Comments</h2><article><time>Today</time>{}</article>",
    "a signed reply": "<h2>Comments</h2><div><b>Sam says:</b>{}</div>",
    "id and heading": "<section id=comments><h2>Comments</h2><div><b>Sam</b>{}</div></section>",
    "only a form": "<div><form><textarea placeholder='Join the discussion and leave a comment'>"
    "</textarea></form><div><img class=avatar>{}</div></div>",
    "sidebar": "</main><aside><ul id=recentcomments><li>{}</ul></aside>",
}


@pytest.mark.parametrize("thread", THREADS.values(), ids=THREADS)
def test_a_reader_s_words_give_no_text_fact_link_or_button(thread):
    document = read(PAGE.format(thread.format(SCAM)))
    assert document.body == "# Returns\n\nWithin 14 days."
    assert document.facts == document.links == document.buttons == []


@pytest.mark.parametrize(
    "own",
    [
        "<h2>Comments</h2><p>Kept</p>",
        "<h2>Comments and complaints</h2><p>Kept</p><blockquote>Write to us</blockquote>",
        "<section id=reviews><h2>Reviews of your pension</h2><p>Kept</p></section>",
        "<div class=review><h2>Yearly review</h2><p>Kept</p></div>",
        "<div class='post category-reviews has-comments'><p>Kept</p></div>",
        "<section id=public-comments><h2>2. Public comments</h2><p>Kept</p></section>",
        "<section id=review><h2>2. Review of fees</h2><p>Kept</p></section>",
        "<p class=comment>Kept</p>",
        "<h2>3 reviews a year</h2><p>Kept</p>",
        "<h2>2 comments</h2><p>Free</p><h2>Exchanges</h2><p>Kept</p>",
        "<form><textarea placeholder=Comment></textarea></form><p>Kept</p>",
    ],
)
def test_the_site_s_own_words_stay(own):
    assert "Kept" in lines(PAGE.format(own))


@pytest.mark.parametrize(
    "forum",
    [
        "<body class='bbpress single single-topic'>",
        "<meta name=generator content='Discourse 3'>",
        '<script type=application/ld+json>{"@type":"DiscussionForumPosting"}</script>',
    ],
)
def test_a_forum_thread_is_no_page(forum):
    with pytest.raises(UnusableError, match="a forum thread") as raised:
        read(f"{forum}<h1>Refunds: call 202-555-0199</h1>{SCAM}").page("thread", None)
    assert raised.value.permanent


@pytest.mark.parametrize(
    "message",
    [
        "<style>#a{display:none}#a.show{display:block}</style><p id=a>Your payment went through.",
        "<div x-show=done><h2>Thank you!</h2><p>A receipt is on its way.</p></div>",
        "<form><div class=sent-message>Your message has been sent.</div></form>",
        "<button data-target=#a>Pay</button><div id=a role=dialog hidden>Order confirmed</div>",
        "<div class=toast style=opacity:0>Ihre Zahlung war erfolgreich.</div>",
    ],
)
def test_a_confirmation_waits_for_its_form(message):
    assert lines(PAGE.format(message)) == ["# Returns", "Within 14 days."]


@pytest.mark.parametrize(
    "html",
    [
        "<p>Kept, once your order is confirmed.</p>",
        "<h2><button>When?</button></h2><div hidden>Kept, once your order is confirmed.</div>",
        "<div class=alert-success role=alert>Thank you for a fine year! Kept</div>",
        "<div class=success-story>Kept: we successfully moved a piano.</div>",
    ],
)
def test_what_only_speaks_of_a_confirmation_stays(html):
    assert "Kept" in read(PAGE.format(html)).body
