"""Assembles the OpenAPI document from the routes' bindings."""

from functools import cache
from importlib.metadata import version
from typing import Any, TypedDict

import msgspec

from coordinator.api.http.binding import Binding
from coordinator.api.http.input import Strict
from coordinator.api.http.openapi.schemas import Schema, Schemas
from coordinator.api.http.output import HTTP_STATUS, Error
from coordinator.api.http.parser import MAX_HEAD_BYTES, MAX_HEADERS
from coordinator.api.http.routes import BINDINGS
from coordinator.api.http.streams import Stream
from shardboard.limits import MAX_MESSAGE_BYTES

_ABOUT = """\
Sharded, exact and durable leaderboards.

- Scores are JSON numbers, read and written digit for digit. Parsing them as floats may round them.
- Unknown fields and query parameters are refused. Answers may gain fields.
- Every POST and PUT needs `Content-Type: application/json`, even with no body.
- A coordinator that has no keys file needs no key. Nor does the top of a public board."""

_PATH_PARAMETERS = {
    "board": "The board's name.",
    "player_id": "Percent-encoded: `a/b` is `a%2Fb`.",
    "match": "The match's name.",
}
_TIMEOUT = {
    "name": "Shardboard-Timeout",
    "in": "header",
    "description": "A deadline in seconds. For a stream, it applies to the first item.",
    "schema": {"type": "number", "minimum": 0},
}
_ERRORS = {
    status: ", ".join(f"`{code}`" for code in HTTP_STATUS if HTTP_STATUS[code] == status)
    for status in HTTP_STATUS.values()
} | {
    408: "`DEADLINE_EXCEEDED`: the request arrived too slowly",
    413: f"`RESOURCE_EXHAUSTED`: the body is over {MAX_MESSAGE_BYTES >> 20} MiB",
    415: "`INVALID_ARGUMENT`: the content type is not JSON",
    414: f"`RESOURCE_EXHAUSTED`: the URL is too long to fit in {MAX_HEAD_BYTES >> 10} KiB with the headers",
    431: f"`RESOURCE_EXHAUSTED`: over {MAX_HEADERS} headers, or over {MAX_HEAD_BYTES >> 10} KiB of them",
    500: "`INTERNAL`",
}
_ONLY_WITH_A_BODY = (409, 413, 415)


class Health(TypedDict):
    status: str


@cache
def document_json() -> bytes:
    return msgspec.json.format(msgspec.json.encode(_document())) + b"\n"


def _document() -> Schema:
    schemas = Schemas()
    paths: dict[str, Schema] = {}
    for binding in BINDINGS:
        item = paths.setdefault(binding.route.path, _path_item(schemas, binding))
        item[binding.route.method.lower()] = _operation(schemas, binding)
    error = _json(schemas.of(Error))
    paths = dict(sorted(paths.items())) | _keyless_paths(_json(schemas.of(Health)))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shardboard", "version": version("shardboard"), "description": _ABOUT},
        "paths": paths,
        "components": {
            "schemas": dict(sorted(schemas.named.items())),
            "parameters": {"timeout": _TIMEOUT},
            "responses": {
                f"Error{status}": {"description": codes, "content": error}
                for status, codes in sorted(_ERRORS.items())
            },
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer", "description": "An API key or a player token."}
            },
        },
    }


def _path_item(schemas: Schemas, binding: Binding) -> Schema:
    parameters = []
    for name, kind in binding.path.items():
        about = {"description": _PATH_PARAMETERS[name]} if name in _PATH_PARAMETERS else {}
        parameters.append({"name": name, "in": "path", "required": True, **about, "schema": schemas.of(kind)})
    return {"parameters": parameters} if parameters else {}


def _operation(schemas: Schemas, binding: Binding) -> Schema:
    statuses = [status for status in sorted(_ERRORS) if binding.body or status not in _ONLY_WITH_A_BODY]
    operation: Schema = {
        "operationId": binding.name,
        "summary": binding.summary,
        "tags": [binding.tag],
        "security": [{"key": [binding.scope] if binding.scope else []}],
        "parameters": [*_query(schemas, binding.query.struct), {"$ref": "#/components/parameters/timeout"}],
    }
    if binding.body:
        # Named, `Strict` would show as a type of the API.
        body = schemas.of_struct(Strict) if binding.body is Strict else schemas.of(binding.body)
        operation["requestBody"] = {"required": True, "content": _json(body)}
    responses = {"200": _answer(schemas, binding.answer)}
    if binding.name == "top":
        responses["304"] = {"description": "The page still has the `ETag` that was sent in `If-None-Match`"}
    return operation | {"responses": responses | _errors(*statuses)}


def _query(schemas: Schemas, shape: Any) -> list[Schema]:
    fields, parameters = schemas.of_struct(shape), []
    for name, schema in fields["properties"].items():
        if isinstance(schema["type"], list):  # a query cannot say null
            schema["type"] = schema["type"][0]
        parameter = {"name": name, "in": "query", "required": name in fields["required"], "schema": schema}
        if "description" in schema:
            parameter["description"] = schema.pop("description")
        parameters.append(parameter)
    # Generated clients take parameters in this order, and the released ones have those of the view first.
    return sorted(
        parameters, key=lambda parameter: parameter["name"] not in ("window", "segment", "profiles")
    )


def _answer(schemas: Schemas, shape: Any) -> Schema:
    if not (isinstance(shape, type) and issubclass(shape, Stream)):
        return {"description": "OK", "content": _json(schemas.of(shape))}
    # OpenAPI 3.1 cannot describe the items of a stream. 3.2 does it with `itemSchema`.
    item = {"anyOf": [schemas.of(shape.item_shape), schemas.of(Error)]}
    content = {shape.content_type.partition(";")[0]: {"schema": {"type": "string"}, "x-item-schema": item}}
    return {"description": shape.__doc__, "content": content}


def _keyless_paths(health: Schema) -> Schema:
    def get(name: str, summary: str, content: Schema, *errors: int) -> Schema:
        responses = {"200": {"description": "OK", "content": content}} | _errors(*errors)
        return {"get": {"operationId": name, "summary": summary, "responses": responses, "tags": ["Server"]}}

    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "/healthz": get("healthz", "Check that the process runs", health),
        "/readyz": get("readyz", "Check that the ledger and Redis answer", health, 503),
        "/metrics": get("metrics", "Get the Prometheus metrics", text),
        "/openapi.json": get("openapi", "Get this document", _json({"type": "object"})),
    }


def _errors(*statuses: int) -> Schema:
    return {str(status): {"$ref": f"#/components/responses/Error{status}"} for status in statuses}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
