"""What follows for HTTP from a declaration."""

from decimal import Decimal

import pytest

from coordinator.api.grpc.binding import BINDINGS as RPCS
from coordinator.api.http.answers import json_object
from coordinator.api.http.binding import Binding
from coordinator.api.http.output import ENCODER
from coordinator.api.http.routes import BINDINGS
from shardboard import Board, Entry, Page, Profile, Standing
from shardboard.operations.declaration import Route, Signature


def test_no_two_routes_share_a_name_or_a_method_and_path():
    assert len({b.name for b in BINDINGS}) == len({b.route[:2] for b in BINDINGS}) == len(BINDINGS)


def test_every_rpc_has_a_route_of_its_name_except_the_other_forms_of_submit_and_rank():
    routeless = {rpc.name for rpc in RPCS.values()} - {binding.name for binding in BINDINGS}
    assert routeless == {"submit_batch", "submit_stream", "submit_packed", "rank_stream", "rank_packed"}


@pytest.mark.parametrize("result", [bool, list[Board], Board | None])
def test_a_route_whose_answer_would_not_be_an_object_is_refused(result):
    async def count(self, board: str) -> result: ...

    with pytest.raises(TypeError, match="envelope"):
        Binding("count", "Board", "read", Route("GET", "/{board}"), Signature(count), None)


def test_entries_leave_out_their_nulls_but_a_page_does_not():
    entries = Entry("ann", Decimal("1.50"), 1), Entry("bob", 1, 2, subscore=0, profile=Profile(name="B"))
    page = Page(entries=entries, total=2, next_cursor=None, prev_cursor=None)
    assert ENCODER.encode(json_object(page)) == (
        b'{"entries":[{"player_id":"ann","score":1.50,"rank":1},'
        b'{"player_id":"bob","score":1,"rank":2,"subscore":0,"profile":{"name":"B"}}],'
        b'"total":2,"next_cursor":null,"prev_cursor":null,"exact":true,"window":null}'
    )


def test_a_standing_is_sent_with_its_properties():
    assert ENCODER.encode(json_object(Standing(5, 23, 100, True, 23, 23, "ann"))) == (
        b'{"player_id":"ann","score":5,"rank":23,"total":100,"exact":true,"rank_low":23,"rank_high":23,'
        b'"top_percent":23.0,"label":"Top 23%"}'
    )
