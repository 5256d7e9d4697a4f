"""Format 5: the outbox of webhooks."""

TABLES = ("outbox",)

_STEP = """
    CREATE TABLE outbox (
        id {id} PRIMARY KEY,  -- the header `webhook-id`
        board integer NOT NULL,
        player {id},  -- whom the body names, so that it can be erased with them
        body text NOT NULL,  -- JSON, exactly as it is sent
        created_at bigint NOT NULL,
        attempts integer NOT NULL,
        due_at bigint NOT NULL  -- when to try next
    );
    CREATE INDEX outbox_by_player ON outbox (board, player);
    CREATE INDEX outbox_by_age ON outbox (created_at);
    CREATE INDEX outbox_by_due ON outbox (due_at);
"""

SQLITE = _STEP.format(id="text")
POSTGRES = _STEP.format(id='text COLLATE "C"').encode()
