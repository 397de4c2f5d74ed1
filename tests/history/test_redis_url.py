import pytest

from cli_chat.core.errors import UsageError
from cli_chat.history import open_history, store_name


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (" ", "sqlite"),
        ("redis://host", "redis://host:6379/0"),
        ("REDIS://ada:s3cret@Host:7000/3/", "redis://host:7000/3"),
        ("redis://:s3@cret@[::1]/1?db=2", "redis://[::1]:6379/2"),
        ("rediss://host?password=s3cret@x&socket_timeout=9", "rediss://host:6379/0"),
        ("unix://:s3cret@/run/redis.sock?db=1", "unix:///run/redis.sock?db=1"),
        ("redis+cluster://:s3cret@b:2,a:1", "redis+cluster://a:1,b:2/0"),
        (
            "rediss+sentinel://a/chats/1?sentinel_password=s3cret",
            "rediss+sentinel://a:26379/chats/1",
        ),
    ],
)
def test_a_name_is_the_full_address_without_secrets(make_settings, url, name):
    assert store_name(make_settings(REDIS_URL=url)) == name


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("host:6379", "must start with"),
        ("http://:s3cret@host", "must start with"),
        ("redis://:s3cret/x@host", "%2F"),
        ("redis://:12/s3cret@host", "%2F"),
        ("redis://:12?s3cret@host", "%3F"),
        ("redis://ada:s3cret", "HOST:PORT"),
        ("redis://host:99999", "HOST:PORT"),
        ("redis://a..b", "HOST:PORT"),
        ("redis://host/s3cret", "must be a number"),
        ("redis://a,b", "several hosts"),
        ("redis://host?ssl_ca_certs=ca.pem", "rediss"),
        ("rediss://host?ssl_ca_cert=ca.pem", "ssl_ca_certs"),
        ("unix://redis.sock", "full path"),
        ("redis+cluster://host/1", "only database 0"),
        ("redis+sentinel://host", "master's name"),
        ("redis+sentinel://:12/s3cret@host", "%2F"),
    ],
)
def test_a_bad_url_is_explained_but_not_repeated(make_settings, url, remedy):
    with pytest.raises(UsageError, match=remedy) as caught:
        store_name(make_settings(REDIS_URL=url))
    assert "s3cret" not in str(caught.value)


def test_a_bad_expiry_is_refused(make_settings):
    with pytest.raises(UsageError, match="CLI_CHAT_HISTORY_TTL"):
        open_history(make_settings(CLI_CHAT_HISTORY_TTL="a week"))
