"""Proxies, addresses and certificates."""

import gzip
import ssl
import subprocess
from base64 import b64encode

import pytest

from cli_chat.core.errors import UsageError
from tests.support.fixtures_models import DEFAULT_TEXT, Handler
from tests.support.http import free_port, serving


@pytest.fixture
def provider():
    return "openai"


def test_the_proxy_variable_is_obeyed(connect, llm, monkeypatch):
    monkeypatch.setenv("http_proxy", llm.url)
    monkeypatch.setenv("no_proxy", "a.test,10.0.0.0/8,https://127.0.0.1")
    behind = f"http://127.0.0.1:{free_port()}/v1"
    assert connect(OPENAI_BASE_URL=behind).text() == DEFAULT_TEXT
    assert llm.paths == [f"{behind}/chat/completions"]


def test_a_proxy_gets_its_login_and_needs_no_scheme(connect, llm, monkeypatch):
    monkeypatch.setenv("all_proxy", llm.url.replace("http://", "ann:p%40ss@"))
    monkeypatch.setenv("no_proxy", "")
    connect(OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1")()
    assert llm.headers[0]["Proxy-Authorization"] == f"Basic {b64encode(b'ann:p@ss').decode()}"


@pytest.mark.parametrize(
    "exempt",
    ["*", "a.test, *", "127.0.0.1", "{netloc}", "127.0.0.0/8", "all://127.0.0.1", "http://"],
)
def test_no_proxy_exempts_a_host(connect, llm, monkeypatch, exempt):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", exempt.format(netloc=llm.url.removeprefix("http://")))
    assert connect().text() == DEFAULT_TEXT


@pytest.mark.parametrize("proxy", ["ftp://ann:secret@127.0.0.1", "http://ann:secret@127.0.0.1:x"])
def test_a_bad_proxy_is_named_without_its_password(connect, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(UsageError, match="HTTP_PROXY") as caught:
        connect()()
    assert "secret" not in str(caught.value)


def test_a_socks_proxy_carries_the_request(connect, llm, monkeypatch):
    class Socks(Handler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            self.server.port = int.from_bytes(self.rfile.read(10)[-2:])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            super().handle()

    with serving(Socks) as proxy:
        proxy.model, port = llm, free_port()
        monkeypatch.setenv("all_proxy", proxy.url.replace("http:", "socks5:"))
        monkeypatch.setenv("no_proxy", "")
        assert connect(OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1").text() == DEFAULT_TEXT
    assert proxy.port == port


def test_an_address_is_sent_as_ascii(connect, llm):
    connect(OPENAI_BASE_URL=f"{llm.url}/für alle/a%2Fb/v1")()
    assert llm.paths == ["/f%C3%BCr%20alle/a%2Fb/v1/chat/completions"]
    assert llm.headers[0]["Host"] == llm.url.removeprefix("http://")


def test_an_international_host_keeps_its_letters(connect, llm, monkeypatch):
    monkeypatch.setenv("http_proxy", llm.url)
    monkeypatch.setenv("no_proxy", "")
    connect(OPENAI_BASE_URL="http://straße.invalid/v1")()
    assert llm.paths == ["http://xn--strae-oqa.invalid/v1/chat/completions"]


def test_a_reply_may_be_compressed_unasked(ask, llm, stream_of):
    llm.raw(gzip.compress(stream_of("Hello").encode()), headers={"Content-Encoding": "gzip"})
    assert ask.text() == "Hello"


def test_https_trusts_only_the_named_authority(connect, llm, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    with serving(Handler) as server:
        server.model = llm
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = server.url.replace("http:", "https:")
        assert "Set SSL_CERT_FILE" in connect(OPENAI_BASE_URL=url).error()

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert connect(OPENAI_BASE_URL=url).text() == DEFAULT_TEXT

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
        with pytest.raises(UsageError, match="SSL_CERT_FILE"):
            connect(OPENAI_BASE_URL=url)()
