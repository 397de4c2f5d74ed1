"""Pages and files that a page shows in frames."""

from cli_chat.app.sites import add_site, sync_site
from cli_chat.site.pages import read_page


def test_a_frame_is_read_under_its_heading_and_follows_its_page(workspace, website):
    def timetable(heading, frame='<iframe src="/embed"></iframe>'):
        website.serve("/classes", f"<h2>{heading}</h2><p>Drop in.</p>{frame}")

    def saved():
        page = read_page("embed", workspace.sites / "gym/pages/embed.md")
        return page.title, page.url, page.body

    website.page("/", "Home", "/classes")
    timetable("Spring term")
    website.serve("/embed", '<meta name="robots" content="noindex"><p>Yoga is at 18:30.')
    add_site(workspace, website.url, "gym")
    assert saved() == ("Spring term", f"{website.url}/classes", "Yoga is at 18:30.")

    website.serve("/embed", "<title>Yoga</title><p>Yoga is at 19:00.")
    assert sync_site(workspace, "gym").changed == ["embed"]
    assert website.statuses("/classes") == [200, 304]

    timetable("Summer term")
    sync_site(workspace, "gym")
    assert saved() == ("Summer term: Yoga", f"{website.url}/classes", "Yoga is at 19:00.")

    website.serve("/embed", status=500)
    assert sync_site(workspace, "gym").unreached == ["embed"]

    timetable("Summer term", frame="")
    assert sync_site(workspace, "gym").removed == ["embed"]


def test_only_the_frames_of_this_site_that_a_visitor_sees_are_read(
    workspace, website, make_website
):
    other = make_website()
    website.serve("/robots.txt", "User-agent: *\nDisallow: /forbidden")
    website.serve(
        "/",
        f"""<style>.off {{ display: none }}</style><meta name="robots" content="nofollow">
        <iframe src="{other.url}/map"></iframe><iframe src="/forbidden"></iframe>
        <iframe class="off" src="/hidden"></iframe><iframe src="/pixel" width="1"></iframe>
        <iframe src="about:blank" data-src="/lazy">Your browser has no frames.</iframe>
        <object data="/outer"></object>""",
    )
    website.serve("/outer", '<p>Outer</p><iframe src="/inner"></iframe><iframe src="/"></iframe>')
    website.fallback = lambda request: request.reply(200, f"<p>At {request.path}")

    report = add_site(workspace, website.url, "gym")

    assert report.added == ["lazy", "outer", "inner"]
    assert [each.reason for each in report.skipped] == [
        "no text outside its frames",
        "forbidden by robots.txt",
    ]
    assert read_page("inner", workspace.sites / "gym/pages/inner.md").url == f"{website.url}/"
    assert other.log == []
