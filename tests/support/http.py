"""Reads HTTP answers as a careful caller would: no score passes through a float."""

import json
from decimal import Decimal

JSON = {"content-type": "application/json"}


def body(response):
    assert response.status_code == 200, response.text
    return json.loads(response.text, parse_float=Decimal)


def refusal(response):
    assert set(response.json()["error"]) - {"missing"} == {"code", "message"}
    return response.status_code, response.json()["error"]["code"]


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


async def server_events(response):
    """The name and the data of each server-sent event. A comment has the name ":"."""
    assert response.status_code == 200, await response.aread()
    name = "message"
    async for line in response.aiter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value, parse_float=Decimal)
            name = "message"
        elif line:
            yield ":", value
