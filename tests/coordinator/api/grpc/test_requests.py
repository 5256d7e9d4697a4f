"""Large gRPC requests: floods of tiny items are refused undecoded, and the fullest valid ones pass."""

import re
import sys
from pathlib import Path

import grpc
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from coordinator.api.grpc.decoding import decode
from shardboard import InvalidArgumentError
from shardboard.contests.limits import MAX_PRIZE_BANDS, MAX_TEAM_SIZE, MAX_WRITE_ROWS
from shardboard.limits import MAX_BATCH, MAX_SEGMENTS
from shardboard.v1 import contests_pb2, packed_pb2
from shardboard.v1 import leaderboards_pb2 as pb
from tests.coordinator.api.test_serve import serving

SIZE = 16_000_000
METHODS = [
    *pb.DESCRIPTOR.services_by_name["Leaderboards"].methods,
    *contests_pb2.DESCRIPTOR.services_by_name["Contests"].methods,
]


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def prefixed(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def floods(message):
    """For each list at any depth, a message in which it fills `SIZE` bytes with the smallest items."""
    for field in message.fields:
        if field.is_repeated and (field.message_type or field.type == field.TYPE_STRING):
            item = prefixed(field.number, b"")
            yield field.name, item * (SIZE // len(item))
        elif field.is_repeated:
            yield field.name, prefixed(field.number, b"\1" * SIZE)
        if field.message_type:
            yield from ((name, prefixed(field.number, inner)) for name, inner in floods(field.message_type))


def all_floods():
    for method in METHODS:
        for name, data in floods(method.input_type):
            yield f"{method.containing_service.full_name}/{method.name}", name, data
    batch, contests = "shardboard.v1.Leaderboards/SubmitBatch", "shardboard.v1.Contests/CreateContests"
    yield batch, "no list too long", prefixed(2, prefixed(7, b"") * 1_000) * 7_900
    yield batch, "tags with a spare byte", b"\x92\0\0" * (SIZE // 3)
    yield contests, "numbers that are not packed", b"\x10\1" * (SIZE // 2)


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.skipif(sys.platform != "linux", reason="the peak of memory is read from /proc")
def test_millions_of_tiny_items_are_refused_in_memory_near_their_size(settings, monkeypatch):
    # Otherwise glibc keeps freed memory for each thread, and the peak depends on how many ran.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    refused = set()
    with (
        serving(settings, 1) as process,
        grpc.insecure_channel(process.stdout.readline().split()[0]) as channel,
    ):
        before = peak_bytes(process.pid)
        for method, name, data in all_floods():
            with pytest.raises(grpc.RpcError) as caught:
                list(channel.unary_stream(f"/{method}")(data))
            assert caught.value.code().name == "INVALID_ARGUMENT", (method, name)
            assert peak_bytes(process.pid) - before < 8 * SIZE, (method, name)
            assert "holds at most" in caught.value.details(), (method, name)
            refused.add(name)
    assert refused > {"events", "player_ids", "segments", "profiles", "amounts", "contest_ids", "athletes"}


def fullest_requests():
    event = {
        "player_id": "p",
        "delta": "1",
        "event_id": "e",
        "time": {"seconds": 1, "nanos": 1},
        "subscore": 1,
    }
    event["segments"] = {f"key{n}": "value" for n in range(MAX_SEGMENTS)}
    yield pb.SubmitBatchRequest(board="b", events=[event] * MAX_BATCH)
    columns = ("player_ids", "amounts", "event_ids", "times", "subscores", "segments")
    yield packed_pb2.SubmitPackedRequest(**dict.fromkeys(columns, ["x" * 200] * MAX_BATCH))
    team = {"team_id": 2**62, "athletes": [255] * MAX_TEAM_SIZE, "captain": 1, "vice_captain": 2}
    yield contests_pb2.PutTeamsRequest(match="m" * 2**20, teams=[team] * MAX_BATCH)
    prizes = [{"first_rank": 1, "last_rank": 1, "amount": 1}] * MAX_PRIZE_BANDS
    yield contests_pb2.CreateContestsRequest(contest_ids=[2**62] * MAX_WRITE_ROWS, prizes=prizes)
    yield contests_pb2.EntriesRequest(packed=bytes(16 * MAX_WRITE_ROWS))


def test_the_fullest_valid_requests_are_decoded():
    for request in fullest_requests():
        assert request.ByteSize() > 2**20
        assert decode(type(request), request.SerializeToString()) == request


EVENT = prefixed(2, prefixed(1, b"ann") + b"\x30\xac\2" + prefixed(7, prefixed(1, b"k")))
UNKNOWN = [b"\x79" + bytes(8), b"\x7d" + bytes(4), b"\xf8\7\x80\1", prefixed(200, b"\xff" * 200)]


@given(st.lists(st.sampled_from([EVENT, *UNKNOWN]), max_size=5), st.integers(0, 12))
def test_a_large_request_is_valid_exactly_if_protobuf_finds_it_so(parts, cut):
    whole = prefixed(1, b"b" * 2**21) + b"".join(parts)
    data = whole[: len(whole) - cut]
    try:
        expected = pb.SubmitBatchRequest.FromString(data)
    except DecodeError:
        with pytest.raises(InvalidArgumentError, match="not a valid SubmitBatchRequest"):
            decode(pb.SubmitBatchRequest, data)
    else:
        assert decode(pb.SubmitBatchRequest, data) == expected
