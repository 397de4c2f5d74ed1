"""Links that act, pages that speak to one visitor, and unlisted pages."""

import httpx
import pytest

from cli_chat.app.sites import ReadOptions, add_site, sync_site
from cli_chat.crawl.actions import ACTS, acts
from cli_chat.crawl.html.document import read_html
from cli_chat.crawl.personal_pages import ACCOUNT, CART, THANKS, personal_kind
from cli_chat.crawl.unlisted import UNLISTED

NOINDEX = '<meta name="robots" content="noindex">'
STORY = "<p>We have hired out carts on this course since 1987, and we service each one.</p>"


def reasons(report, origin=""):
    return {each.source.removeprefix(origin): each.reason for each in report.skipped}


def test_an_address_that_acts_is_told_from_one_that_shows():
    acting = [
        "/?add-to-cart=11",
        "/shop/?add_to_wishlist=4",
        "/cart/?remove_item=a1&_wpnonce=9f",
        "/cart/add?id=1",
        "/cart/change?line=1",
        "/cart/clear",
        "/cart/4711:1,4712:2",
        "/fr/cart/add.js",
        "/checkout/cart/add/product/5/",
        "/wishlist/index/add/",
        "/account/logout",
        "/users/sign_out",
        "/my-account/customer-logout/",
        "/logout.php",
        "/wp-login.php?action=logout",
        "/post/?replytocom=7",
        "/index.php?route=checkout/cart/add",
        "/?edd_action=add_to_cart",
        "/basket/remove/3",
        "/?action=yith-woocompare-add-product&_wpnonce=1",
        "/newsletter/unsubscribe/abc",
    ]
    showing = [
        "/",
        "/cart",
        "/golf-carts/add-ons",
        "/cart/add-ons",
        "/docs/api/logout",
        "/help/how-to-log-out",
        "/products/bag/",
        "/?action=view",
        "/search?q=add-to-cart",
        "/?p=12",
        "/compare/plans",
        "/sign-outlet",
        "/blog/add-to-cart",
        "/index.php?route=product/category",
        "/?do=updates",
        "/?annonce=3",
    ]
    assert [key for key in acting if not acts(key)] == []
    assert [key for key in showing if acts(key)] == []


def test_no_request_goes_to_a_link_that_acts(workspace, website):
    links = (
        '<a href="/?add-to-cart=1">Plum</a> <a href="/?add-to-cart=2">Pear</a> <a href="/go">Go</a>'
        '<a href="/b/7">Add to basket</a> <a href="/session" data-method="delete">Leave</a>'
        '<a href="/jam">Add to cart</a> <a href="/jam">Jam</a>'
    )
    website.serve("/", f"<h1>Shop</h1>{links}")
    website.serve("/sitemap.xml", f"{website.url}/logout")
    website.serve("/go", status=302, location="/cart/add?id=3&key=secret")
    website.page("/jam", "A jar holds 340 grams.")

    report = add_site(workspace, website.url)

    assert {path for path, _ in website.log} == {"/robots.txt", "/sitemap.xml", "/", "/go", "/jam"}
    assert reasons(report, website.url) == dict.fromkeys(
        ["/logout", "/?add-to-cart=…", "/cart/add?id=…&key=…"], ACTS
    )


@pytest.mark.parametrize(
    ("kind", "path", "html"),
    [
        (CART, "/cart", "<h1>Your cart</h1><p>Your cart is empty.</p><h2>Have an account?</h2>"),
        (CART, "/?page_id=7", f'<body class="page woocommerce-cart"><h1>Winkelmand</h1>{STORY}'),
        (CART, "/warenkorb/", "<p>Dein Warenkorb ist derzeit leer.</p>"),
        (CART, "/checkout.html", "<title>Checkout | Mill</title><div id=app></div>"),
        (ACCOUNT, "/my-account/orders", "<h1>Hello</h1><p>You have not placed any orders yet.</p>"),
        (
            ACCOUNT,
            "/account/new",
            "<h1>Join</h1><p>Save your address for next time, and shop fast<input type=password>",
        ),
        (THANKS, "/p/12", "<h1>Your order is confirmed</h1><p>A receipt is on its way.</p>"),
        (THANKS, "/contact-thank-you/", "<p>Got it. We will be in touch within a day.</p>"),
        (THANKS, "/merci", f"<h1>Merci !</h1><p>Votre message a bien été envoyé.</p>{STORY * 20}"),
        (THANKS, "/checkout/cancel", "<h1>Oh no</h1><p>Your payment was cancelled.</p>"),
        (None, "/cart", f"<h1>Cart</h1>{STORY}"),
        (None, "/cart", "<h1>Cart</h1><p>$20 a round</p>"),
        (
            None,
            "/checkout",
            "<h1>Check out</h1><p>Please leave your room by 11, and hand in the key.</p>",
        ),
        (
            None,
            "/account",
            "<h1>Account</h1><p>Open an account with $25. There is no monthly fee.</p>",
        ),
        (
            None,
            "/account",
            "<h1>Account</h1><h2>Where is my order history?</h2><p>Under Orders.</p>",
        ),
        (
            None,
            "/help/checkout",
            "<h1>Checkout</h1><p>Press Proceed to checkout, and then pay.</p>",
        ),
        (
            None,
            "/thanks",
            "<h1>Thank you</h1><p>The hall was built with gifts from the Lee family.</p>",
        ),
        (
            None,
            "/success",
            f"<h1>Success</h1><p>We have successfully placed 90 pupils.</p>{STORY * 2}",
        ),
        (
            None,
            "/delivery",
            "<h1>Delivery</h1><p>Once your order is confirmed, it is on its way.</p>",
        ),
        (
            None,
            "/tea",
            "<h2>My cart</h2><p>Your cart is empty.</p><h1>Tea</h1><p>Picked in May.</p>",
        ),
        (None, "/tea", "<h2>My cart</h2><p>Your cart is empty.</p><h2>Tea</h2><p>$4</p>"),
        (None, "/jam", '<body class="single woocommerce-checkout"><h1>Jam</h1><p>$6</p>'),
    ],
)
def test_a_page_is_personal_by_what_it_says_and_not_by_its_name_alone(kind, path, html):
    assert personal_kind(path, read_html(html, httpx.URL(f"http://shop.example{path}"))) == kind


def test_a_thank_you_page_is_named_leads_nowhere_and_can_be_brought_back(workspace, website):
    website.page("/", "Home", "/thanks")
    website.page("/thanks", "Your payment has gone through.", "/paid-guide")
    report = add_site(workspace, website.url, "shop")
    assert reasons(report, website.url) == {"/thanks": THANKS}

    assert sync_site(workspace, "shop", None, ReadOptions(include=["*", "/thanks"])).added == [
        "thanks"
    ]
    (workspace.sites / "shop/site.toml").write_text("")
    assert sync_site(workspace, "shop").removed == ["thanks"]


def test_what_an_older_reader_saved_is_removed_without_force(workspace, website):
    pages = {"/cart": "It is empty", "/thanks": "Message sent", "/account": "No orders"}
    pages["/logout"] = "Goodbye"
    website.page("/", "Home", "/leave", *pages)
    website.serve("/leave", status=301, location="/logout")
    for path, text in pages.items():
        website.page(path, text)
    add_site(workspace, website.url, "shop", ReadOptions(include=["*", *pages]))
    (workspace.sites / "shop/site.toml").write_text("")
    manifest = workspace.sites / "shop/source.json"
    manifest.write_text(manifest.read_text().replace('"reader_version": 2', '"reader_version": 1'))

    assert sorted(sync_site(workspace, "shop").removed) == ["account", "cart", "logout", "thanks"]


def test_a_noindex_page_is_public_only_while_a_public_page_links_to_it(workspace, website):
    listed = ["/staff", "/terms", "/offer", "/about"]
    website.serve("/sitemap.xml", "\n".join(website.url + path for path in listed))
    website.page("/", "Home")
    website.page("/about", "About us", "/old-terms")
    website.serve("/old-terms", status=301, location="/terms")
    website.page("/terms", "Our terms", head=NOINDEX)
    website.page("/staff", "Door code 4711", "/rota", "/offer", head=NOINDEX)
    website.serve("/offer", "<p>Half price", x_robots_tag="noindex")

    report = add_site(workspace, website.url, "shop")
    assert sorted(report.added) == ["about", "index", "terms"]
    assert reasons(report, website.url) == {"/staff": UNLISTED, "/offer": UNLISTED}

    website.serve("/about", status=500)
    assert sync_site(workspace, "shop").removed == []
    website.page("/about", "About us")
    assert sync_site(workspace, "shop").removed == ["terms"]

    website.page("/", "Home", head=NOINDEX)  # a staging site
    assert sorted(sync_site(workspace, "shop").added) == ["offer", "staff", "terms"]


def test_a_folder_has_the_same_rules(workspace, run):
    run.write("site/index.html", '<p>Home <a href="/terms/">Terms</a>')
    run.write("site/terms/index.html", f'{NOINDEX}<p>Terms <a href="../privacy.html">More</a>')
    run.write("site/privacy.html", f"{NOINDEX}<p>Privacy")
    run.write("site/staff.html", f"{NOINDEX}<p>Door code 4711")
    run.write("site/thank-you.md", "# Thanks!\n\nWe will get back to you soon.")
    run.write("site/cart.html", "<p>Your cart is empty.")

    report = add_site(workspace, "site")

    assert reasons(report) == {"cart.html": CART, "staff.html": UNLISTED, "thank-you.md": THANKS}
    report = sync_site(workspace, "site", None, ReadOptions(include=["*", "staff.html"]))
    assert report.added == ["staff"]
