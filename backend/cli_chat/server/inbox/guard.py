"""The one way into the inbox: the log-in, the cookie, and the refusal of other sites' requests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import ceil
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from cli_chat.app.owner import Logins
from cli_chat.app.visitors import TooFastError, TooLargeError
from cli_chat.app.visitors.log import log
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.errors import CliChatError, HistoryError, describe
from cli_chat.core.files import digest
from cli_chat.core.text import count
from cli_chat.server.access import visitor_address
from cli_chat.server.inbox.rendering import render, security_headers
from cli_chat.server.inbox.visit import Visit
from cli_chat.server.streaming import read_bytes

Page = Callable[[Visit], Response]

_NOT_OURS = "This form did not come from the inbox, or is too old. Reload the page, and try again."


@dataclass(frozen=True, slots=True)
class Guard:
    current_chatbot: Callable[[], Chatbot]
    logins: Logins
    pages: Mapping[str, Page]
    """By method and name, as in `POST answer`. Only a POST may change anything."""
    by_link: bool

    async def respond(self, request: Request) -> Response:
        try:
            body = await read_bytes(request) if request.method == "POST" else b""
            response = await run_in_threadpool(self._respond, request, body)
        except TooLargeError as error:
            response = _notice(str(error), 413)
        except (CliChatError, OSError) as error:
            log.warning("A request to the inbox failed. %s", describe(error))
            response = _notice("The inbox is not available just now. Its log says why.", 503)
        except HTTPException as error:
            response = _notice(error.detail, error.status_code)
        response.headers.update(security_headers())
        return response

    def _respond(self, request: Request, body: bytes) -> Response:
        is_change, name = request.method == "POST", request.path_params.get("page", "")
        form = MultiDict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        # Links are relative, so that they hold under any prefix and behind any proxy.
        home = "./" if name or request.url.path.endswith("/") else "inbox/"
        if is_change and not _is_from_own_page(request):
            return _notice(_NOT_OURS, 403)
        if self.by_link and home == "./" and (key := request.query_params.get("token")):
            return self._log_in(request, key)
        if is_change and name == "login" and not self.by_link:
            return self._log_in(request, form.get("key", ""))

        token = request.cookies.get(self._cookie, "")
        if not self.logins.is_logged_in(token):
            return self._login_form(401 if name or is_change else 200, home=home)
        if is_change and not self.logins.is_own_form(token, form.get("form_token", "")):
            return _notice(_NOT_OURS, 403)
        if is_change and name == "logout":
            self.logins.log_out(token)
            return self._with_cookie(request, "")
        if home != "./" or name == "login":
            return RedirectResponse(home, 303)

        values = MultiDict([*request.query_params.multi_items(), *form.multi_items()])
        visit = Visit(self.current_chatbot(), name, values, self.logins.form_token(token))
        if (page := self.pages.get(f"{'POST' if is_change else 'GET'} {name}".strip())) is None:
            return visit.refuse("There is no such page.", 404)
        try:
            return page(visit)
        except (CliChatError, OSError) as error:
            return visit.refuse(error, 503 if isinstance(error, HistoryError | OSError) else 400)

    def _log_in(self, request: Request, key: str) -> Response:
        try:
            token = self.logins.log_in(key, visitor_address(request))
        except TooFastError as error:
            wait = count(ceil(error.retry_after / 60), "minute")
            response = self._login_form(429, f"Too many wrong keys. Try again in {wait}.")
            response.headers["Retry-After"] = str(error.retry_after)
            return response
        if token is None:
            return self._login_form(401, "That is not the key.")
        return self._with_cookie(request, token)

    def _login_form(self, status: int, problem: str = "", home: str = "./") -> Response:
        return render("login.html", status, problem=problem, home=home, by_link=self.by_link)

    def _with_cookie(self, request: Request, token: str) -> Response:
        """Set or clear the cookie, and go to the first page.

        With no Path, a browser keeps it for the folder that it asked for: this site's inbox.
        """
        response = RedirectResponse("./", 303)
        response.set_cookie(
            self._cookie,
            token,
            max_age=limits.OWNER_SESSION_SECONDS if token else 0,
            path=None,
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
            httponly=True,
            samesite="strict",
        )
        return response

    @property
    def _cookie(self) -> str:
        """Return the cookie's name, which is the site's own: ports share cookies."""
        return f"cli_chat_owner_{digest(self.logins.site_name)[:8]}"


def _is_from_own_page(request: Request) -> bool:
    """False if the browser says that another origin sent it, even one that may embed the widget."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


def _notice(problem: str, status: int) -> Response:
    return render("notice.html", status, problem=problem)
