"""A declaration, its .proto and the classes that offer it cannot disagree."""

import inspect
from collections.abc import AsyncGenerator
from typing import Literal, get_args

import pytest
from msgspec import Struct, defstruct

from coordinator import Coordinator
from shardboard import AsyncClient, Board, Client, Page, Segment
from shardboard.operations import OnProgress, Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import Signature, declaration_of, operation
from shardboard.types import Number, ScoreStanding
from shardboard.wire.rpcs import Rpc, rpc_of
from shardboard.wire.shapes import field_types
from tests.support.declarations import DECLARED, Examples, label, public_methods

WITH_RPC = [declared for declared in DECLARED if declared.rpc]


def over_the_wire(message):
    return type(message).FromString(message.SerializeToString())


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("declared", WITH_RPC, ids=label)
def test_every_argument_and_result_arrives_as_it_was_sent(declared, sparse):
    rpc, signature = rpc_of(declared.method), declared.signature
    arguments = Examples(sparse=sparse, in_request=True).of_each(signature.types)
    arrived = signature.defaults | rpc.arguments.read(over_the_wire(rpc.write_request(dict(arguments))))
    assert {name: arrived[name] or None for name in arguments} == {n: v or None for n, v in arguments.items()}

    result = Examples(sparse=sparse).of(get_args(signature.result)[0] if rpc.is_stream else signature.result)
    if signature.is_job:
        response = over_the_wire(rpc.response_type(result=rpc.result.write(result))).result
    else:
        response = over_the_wire(rpc.write_response(result))
    assert repr(rpc.result.read(response)) == repr(result)


@pytest.mark.parametrize("declared", WITH_RPC, ids=label)
def test_a_field_that_a_caller_leaves_unset_gets_the_declared_default(declared):
    rpc, defaults = rpc_of(declared.method), declared.signature.defaults
    arrived = rpc.arguments.read(rpc.request_type())
    assert all(arrived.get(name, default) == default for name, default in defaults.items())
    assert arrived.keys() >= declared.signature.types.keys() - defaults.keys()


def function(result, **parameters):
    """A method whose parameters are each given as a type, or as a type and a default."""
    described = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for name, given in parameters.items():
        kind, default = given if isinstance(given, tuple) else (given, inspect.Parameter.empty)
        described.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        )

    def method(): ...

    method.__signature__ = inspect.Signature(described, return_annotation=result)
    return method


SEGMENTS = declaration_of(Operations.list_segments).signature.types
SCORE = declaration_of(Operations.rank_for_score).signature.types
SEGMENT = field_types(Segment)


def segments(**fields):
    return list[defstruct("Segment", fields.items(), bases=(Struct,))]


@pytest.mark.parametrize(
    ("rpc", "result", "parameters", "complaint"),
    [
        ("ListSegments", list[Segment], SEGMENTS | {"colour": str}, "colour"),
        ("ListSegments", list[Segment], {"board": str}, "after"),
        ("ListSegments", list[Segment], SEGMENTS | {"limit": str}, "limit cannot carry"),
        ("ListSegments", list[Segment], SEGMENTS | {"board": list[str]}, "board cannot carry"),
        ("ListSegments", list[Segment], SEGMENTS | {"after": (str, "a")}, "after must be optional"),
        ("ListSegments", list[Segment], SEGMENTS | {"on_progress": OnProgress}, "stream"),
        ("ListSegments", AsyncGenerator[list[Segment], None], SEGMENTS, "stream"),
        ("ListColours", list[Segment], SEGMENTS, "ListColours"),
        ("ListSegments", Page, SEGMENTS, "entries"),
        ("ListSegments", None, SEGMENTS, "segments"),
        ("ListSegments", segments(name=str), SEGMENTS, "players"),
        ("ListSegments", segments(**SEGMENT, colour=str), SEGMENTS, "colour"),
        ("ListSegments", segments(**SEGMENT | {"players": int | None}), SEGMENTS, "players cannot carry"),
        ("RankForScore", ScoreStanding, SCORE | {"mode": Literal["auto", "exact"]}, "enum Mode"),
        ("RankForScore", ScoreStanding, SCORE | {"score": float}, "score cannot carry"),
    ],
)
def test_a_signature_that_does_not_fit_its_rpc_is_refused(rpc, result, parameters, complaint):
    Rpc("ListSegments", Signature(function(segments(**SEGMENT), **SEGMENTS)))
    Rpc("RankForScore", Signature(function(ScoreStanding, **SCORE)))
    with pytest.raises(TypeError, match=complaint):
        Rpc(rpc, Signature(function(result, **parameters)))


def test_a_struct_in_a_request_gets_its_own_defaults():
    optional = dict.fromkeys(("min_score", "max_score", "min_delta", "max_delta"), Number | None)
    bounds = defstruct("Bounds", [*optional.items(), ("events_per_minute", int, 60)])
    rpc = Rpc("SetBounds", Signature(function(Board, board=str, bounds=bounds)))
    for sent, expected in (({}, 60), ({"events_per_minute": 0}, 0)):
        assert rpc.arguments.read(rpc.request_type(bounds=sent))["bounds"].events_per_minute == expected


def test_the_clients_and_the_coordinator_have_the_declared_parameters():
    def parameters(method):
        return [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]

    with Client() as blocking:
        for offering in (blocking, AsyncClient(), Coordinator()):
            for declaring, owner in ((Operations, offering), (ContestOperations, offering.contests)):
                for name, declared in public_methods(declaring).items():
                    assert parameters(getattr(type(owner), name)) == parameters(declared), (owner, name)


def test_an_operation_with_no_implementation_is_noticed_at_once():
    class Extended(Coordinator):
        @operation("read")
        async def count_players(self, board: str) -> int: ...

    with pytest.raises(TypeError, match="count_players"):
        Extended()


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ((), {}),
        (("b", 1, "cursor"), {}),
        (("b",), {"board": "b"}),
        (("b",), {"colour": 1}),
        ((), {"limit": 1}),
    ],
)
def test_a_call_that_does_not_fit_the_signature_is_a_type_error(args, kwargs):
    with Client() as client, pytest.raises(TypeError, match="argument"):
        client.top(*args, **kwargs)
