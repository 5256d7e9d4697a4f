"""Each option of a Redis URL works, or is refused at the start in words that hold no password."""

import inspect
import traceback
from contextlib import aclosing

import pytest
from redis.asyncio.connection import URL_QUERY_ARGUMENT_PARSERS, AbstractConnection, Connection, SSLConnection

from shardboard import InvalidArgumentError
from sharding.link import Link
from sharding.url import parse_redis_url
from tests.sharding.test_link import append

KINDS = (AbstractConnection, Connection, SSLConnection)
KNOWN_TO_THE_DRIVER = {name for kind in KINDS for name in inspect.signature(kind).parameters}


@pytest.mark.filterwarnings("ignore:.*deprecated usage of input argument")
async def test_every_option_of_the_driver_works_or_is_refused_by_name(standalone_url):
    values = {"encoding": "utf-8", "encoding_errors": "strict", "retry_on_error": "TimeoutError"}
    worked = set()
    for name in KNOWN_TO_THE_DRIVER - {"username", "password"} | URL_QUERY_ARGUMENT_PARSERS.keys():
        try:
            link = Link(f"{standalone_url}?{name}={values.get(name, 12)}", timeout_s=20)
        except InvalidArgumentError as refusal:
            assert name in str(refusal)  # noqa: PT017
            continue
        async with aclosing(link):
            assert await link.run([append(f"option-{name}", b"1")]) == [b"1"], name
        worked.add(name)
    assert worked >= {"db", "client_name", "socket_timeout", "protocol", "health_check_interval", *values}


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("redis://:hunter2@h?max_connections=5", "unsupported option 'max_connections'"),
        ("redis://:hunter2@h?decode_responses=true", "unsupported option 'decode_responses'"),
        ("redis://:hunter2@h?ssl_cert_reqs=none", "needs TLS"),
        ("rediss://:hunter2@h?ssl_cert_reqs=CERT_NONE", "invalid value for ssl_cert_reqs"),
        ("redis://:hunter2@h?socket_timeout=soon", "invalid value for socket_timeout"),
        ("redis://:hunter2@h?encoding=runes", "invalid value for encoding"),
        ("redis://h?sentinel_password=hunter2", "unsupported option 'sentinel_password'"),
        ("redis://user:hunter2", "must look like"),
        ("redis+sentinel://:hunter2@h", "must look like"),
        ("redis+sentinel://user:hunter2/main", "must look like"),
        ("redis+sentinel://:hunter2@a,,b/main", "must look like"),
        ("redis+sentinel://:hunter2@a/main/zero", "must look like"),
        ("redis+sentinel://a/main?sentinel_password=x&hunter2=y", "%26"),
    ],
)
def test_a_refusal_is_clear_and_holds_no_password(url, complaint):
    with pytest.raises(InvalidArgumentError, match=complaint) as caught:
        parse_redis_url(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_sentinel_url_keeps_the_two_logins_apart():
    url = parse_redis_url(
        "rediss+sentinel://game:a%40b@one,two:5000,[::1]:5001/my%20main/3?sentinel_password=c%26d&ssl_ca_certs=ca"
    )
    assert (url.seeds, url.service) == ([("one", 26379), ("two", 5000), ("::1", 5001)], "my main")
    names = ("username", "password", "db", "ssl_ca_certs")
    assert [url.options.get(name) for name in names] == ["game", "a@b", 3, "ca"]
    assert [url.sentinel_options.get(name) for name in names] == [None, "c&d", None, "ca"]
