"""Windows, segments, friends, profiles and moderation, over HTTP."""

import json
from decimal import Decimal

import pytest

from shardboard.limits import MAX_BATCH, MAX_FRIENDS
from tests.support.http import JSON, body, refusal

B = "/v1/boards/b"
PAST = {"window": "monthly:2020-10", "segment": "region=eu"}
INVALID = (400, "INVALID_ARGUMENT")


@pytest.fixture(autouse=True)
async def board(http):
    """Ann leads all-time. In Europe in October 2020, Bob leads her."""
    settings = {"name": "b", "shards": 2, "decimals": 2, "windows": ["monthly"], "timezone": "Europe/Oslo"}
    created = await http.post("/v1/boards", json=settings)
    events = [
        {"player_id": player, "delta": n, "event_id": month, "time": f"2020-{month}-10T12:00:00Z"}
        | {"segments": {"region": region}}
        for player, n, month, region in [
            ("ann", 1.5, "10", "eu"),
            ("bob", 2, "10", "eu"),
            ("cy", 3, "10", "us"),
            ("ann", 10, "11", "eu"),
        ]
    ]
    results = body(await http.post(f"{B}/scores", json={"events": events, "backfill": True}))["results"]
    assert [result["missed"] for result in results] == [[]] * 4
    assert settings.items() <= body(created).items()


def ids(entries):
    return [entry["player_id"] for entry in entries]


async def test_every_read_takes_a_window_and_a_segment(http):
    page = body(await http.get(f"{B}/top?window=monthly:2020-10&segment=region=eu"))
    assert (ids(page["entries"]), page["window"]) == (["bob", "ann"], "monthly:2020-10")
    exported = (await http.get(f"{B}/export", params=PAST)).text.splitlines()
    assert ids(map(json.loads, exported)) == ["bob", "ann"]
    for path, more in [
        ("players/ann", {}),
        ("rank-for-score", {"score": "1.5"}),
        ("score-for-rank", {"rank": 2}),
    ]:
        place = body(await http.get(f"{B}/{path}", params=PAST | more))
        assert (str(place["score"]), place["rank"], place["total"]) == ("1.50", 2, 2)
    spread = body(await http.get(f"{B}/distribution", params=PAST | {"buckets": 5}))
    assert sum(bucket["players"] for bucket in spread["buckets"]) == spread["total"] == 2


async def test_an_event_with_segments_and_no_amount_only_moves_the_player(http):
    events = [{"player_id": p, "segments": {"region": "eu"}} for p in ("cy", "new")]
    events.append({"player_id": "ann", "segments": {}})
    moved, unscored, refused = body(await http.post(f"{B}/scores", json={"events": events}))["results"]
    assert (moved["score"], unscored["score"], refused["error"]["code"]) == (3, None, "INVALID_ARGUMENT")
    body(await http.post(f"{B}/scores", json={"player_id": "bob", "segments": {"region": ""}}))
    body(await http.post(f"{B}/scores", json={"player_id": "new", "value": 1}))
    assert ids(body(await http.get(f"{B}/top?segment=region=eu"))["entries"]) == ["ann", "cy", "new"]
    assert ids(body(await http.get(f"{B}/top", params=PAST))["entries"]) == ["bob", "ann"]


@pytest.mark.parametrize("route", ["ranks", "friends"])
async def test_a_lookup_takes_each_option_in_the_query_or_the_body_but_not_both(http, route):
    path, asked = f"{B}/{route}", {"player_ids": ["ann"]}
    in_query = await http.post(path, json=asked, params=PAST)
    assert '"score":1.50,"rank":2,"total":2' in in_query.text
    assert (await http.post(path, json=asked | PAST)).text == in_query.text
    split = await http.post(f"{path}?segment=region=eu", json=asked | {"window": PAST["window"]})
    assert split.text == in_query.text
    for twice in ({"window": "monthly"}, {"segment": "region=eu"}, {"profiles": False}):
        assert refusal(await http.post(path, json=asked | twice, params=twice)) == INVALID


async def test_friends_are_ranked_among_themselves_and_among_everyone(http):
    friends = body(await http.post(f"{B}/friends", json={"player_ids": ["bob", "nobody", "cy"]}))
    assert [(f["player_id"], f["rank"], f["standing"]["rank"]) for f in friends["entries"]] == [
        ("cy", 1, 2),
        ("bob", 2, 3),
    ]
    assert friends["absent"] == ["nobody"]


async def test_windows_segments_and_seasons_are_listed(http):
    assert body(await http.post(f"{B}/seasons", json={"name": "spring"}))["season"] == "spring"
    windows = {window["name"]: window for window in body(await http.get(f"{B}/windows"))["windows"]}
    assert (windows["monthly:2020-10"]["players"], windows["season:spring"]["state"]) == (3, "open")
    eu, us = {"name": "region=eu", "players": 2}, {"name": "region=us", "players": 1}
    assert body(await http.get(f"{B}/segments?limit=1")) == {"segments": [eu]}
    assert body(await http.get(f"{B}/segments?after=region=eu")) == {"segments": [us]}
    assert body(await http.get(f"{B}/segments?window=monthly:2020-11")) == {"segments": [eu | {"players": 1}]}


async def test_a_late_event_says_which_windows_it_missed(http):
    late = {"player_id": "bob", "delta": 1, "event_id": "late", "time": "2020-10-11T00:00:00Z"}
    result = body(await http.post(f"{B}/scores", json=late))
    assert (result["score"], result["missed"], result["banned"]) == (3, ["monthly:2020-10"], False)


async def test_profiles_are_kept_and_shown_when_asked_for(http):
    ann, bob = {"name": "<b>x</b>", "country": "NO"}, {"avatar": "bob.png"}
    assert body(await http.put(f"{B}/players/ann/profile", json=ann)) == ann
    assert body(await http.post(f"{B}/profiles", json={"profiles": {"bob": bob, "a/b": bob}})) == {}
    assert body(await http.get(f"{B}/players/a%2Fb/profile")) == bob
    asked = {"player_ids": ["ann", "bob", "cy"]}
    assert body(await http.post(f"{B}/profiles/lookup", json=asked)) == {"profiles": {"ann": ann, "bob": bob}}

    assert "profile" not in (await http.get(f"{B}/top")).text
    friends = body(await http.post(f"{B}/friends?profiles=true", json=asked))["entries"]
    for entries in (
        body(await http.get(f"{B}/top?profiles=true"))["entries"],
        body(await http.get(f"{B}/players/cy?profiles=true&around=1"))["neighbours"],
        body(await http.post(f"{B}/ranks", json=asked | {"profiles": True}))["standings"],
        [friend["standing"] for friend in friends],
    ):
        assert {e["player_id"]: e.get("profile") for e in entries} == {"ann": ann, "bob": bob, "cy": None}

    assert body(await http.delete(f"{B}/players/ann/profile")) == {}
    assert refusal(await http.get(f"{B}/players/ann/profile")) == (404, "NOT_FOUND")


async def test_bounds_are_set_at_creation_and_replaced_later(http):
    settings = {"name": "c", "shards": 1, "rolling_days": 7, "season": "one", "grace_s": 0}
    created = body(await http.post("/v1/boards", json=settings | {"bounds": {"max_delta": 5}}))
    assert (settings.items() <= created.items(), created["bounds"]["max_delta"]) == (True, 5)
    bounded = body(await http.put(f"{B}/bounds", content='{"max_score": 20.10}', headers=JSON))
    assert bounded["bounds"]["max_score"] == Decimal("20.10")
    event = {"player_id": "bob", "value": 21}
    assert refusal(await http.post(f"{B}/scores", json=event)) == (400, "OUT_OF_RANGE")
    await http.put(f"{B}/bounds", json={})
    assert body(await http.post(f"{B}/scores", json=event))["score"] == 21


async def test_a_player_is_banned_restored_corrected_and_erased(http):
    async def act(action, **fields):
        return body(await http.post(f"{B}/players/ann/{action}", json=fields))["changed"]

    assert [await act("ban", reason="too fast"), await act("ban")] == [True, False]
    assert ids(body(await http.get(f"{B}/top?fresh=true"))["entries"]) == ["cy", "bob"]
    assert body(await http.post(f"{B}/scores", json={"player_id": "ann", "value": 12}))["banned"]
    history = body(await http.get(f"{B}/players/ann/history?limit=1"))
    assert (history["score"], history["banned"], history["segments"]) == (12, True, {"region": "eu"})
    assert len(history["events"]) == 1
    assert await act("unban")
    assert await act("correct", score=2.25, window="monthly:2020-10")
    assert body(await http.get(f"{B}/players/ann", params=PAST))["score"] == Decimal("2.25")

    actions = body(await http.get(f"{B}/actions?player_id=ann"))["actions"]
    assert [(a["action"], a["reason"]) for a in actions] == [
        ("correct", ""),
        ("unban", ""),
        ("ban", "too fast"),
    ]
    older = await http.get(f"{B}/actions", params={"before": actions[0]["number"], "limit": 1})
    assert body(older)["actions"] == actions[1:2]
    assert [await act("erase"), await act("erase")] == [True, False]
    assert refusal(await http.get(f"{B}/players/ann")) == (404, "NOT_FOUND")


async def test_bad_requests_are_refused(http):
    many = [str(n) for n in range(MAX_BATCH + 1)]
    for method, path, sent in [
        ("GET", "top?window=hourly", None),
        ("GET", "top?segment=eu", None),
        ("GET", "top?profiles=maybe", None),
        ("GET", "distribution?buckets=0", None),
        ("GET", "windows?limit=1", None),
        ("GET", f"actions?before={10**30}", None),
        ("POST", "scores", {"player_id": "p", "value": 1, "backfill": True}),
        ("POST", "friends", {"player_ids": many[: MAX_FRIENDS + 1]}),
        ("POST", "profiles/lookup", {"player_ids": many}),
        ("POST", "profiles", {"profiles": {player: {} for player in many}}),
        ("PUT", "players/ann/profile", {"nick": "x"}),
        ("PUT", "players/ann/profile", {"name": "x" * 257}),
        ("PUT", "bounds", {"max_score": "5"}),
        ("POST", "seasons", {}),
        ("POST", "players/ann/ban?reason=x", {}),
        ("POST", "players/ann/correct", {"score": None}),
        ("POST", "players/ann/correct", {"score": 1, "time": "noon"}),
    ]:
        assert refusal(await http.request(method, f"{B}/{path}", json=sent)) == INVALID, path
    assert refusal(await http.put(f"{B}/bounds")) == (415, "INVALID_ARGUMENT")
