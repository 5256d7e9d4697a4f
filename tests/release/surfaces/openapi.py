"""The HTTP API, from its OpenAPI document without the prose."""

from tests.release.facts import bounds, fact, trait


def describe(document):
    return Document(document).facts()


class Document:
    def __init__(self, document):
        self._document = document
        self._named = set()
        self._shared = []

    def facts(self):
        lines = []
        for name, scheme in self._document["components"].get("securitySchemes", {}).items():
            lines.append(
                fact(f"security {name}", f"type {scheme['type']} {scheme.get('scheme', '')}".strip())
            )
        for path, item in sorted(self._document["paths"].items()):
            for method in sorted(item.keys() & {"get", "put", "post", "patch", "delete"}):
                lines += self._operation(f"{method.upper()} {path}", item[method], item.get("parameters", []))
        return lines + sorted(set(self._shared))

    def _operation(self, name, operation, path_parameters):
        responses = operation["responses"]
        errors = [status for status in responses if status >= "400"]
        scopes = ["+".join(scopes) for each in operation.get("security", []) for scopes in each.values()]
        yield fact(name, f"id {operation['operationId']}", trait("scope", scopes or ["none"]))
        yield fact(f"{name} errors", trait("status", errors))
        for parameter in map(self._resolved, [*path_parameters, *operation.get("parameters", [])]):
            place, required = f"in {parameter['in']}", parameter.get("required") and "required"
            yield from self._schema(
                f"{name} {parameter['name']}", parameter["schema"], "takes", place, required
            )
        if body := self._resolved(operation.get("requestBody", {})):
            yield fact(f"{name} body", body.get("required") and "required")
            yield from self._content(f"{name} body", body, "takes")
        for status, response in responses.items():
            if "$ref" in response:
                self._shared += self._content(f"status {status}", self._resolved(response), "gives")
            else:
                yield from self._content(f"{name} {status}", response, "gives")

    def _content(self, subject, message, verb):
        for media_type, content in message.get("content", {}).items():
            schema = content.get("x-item-schema", content.get("schema", {}))
            yield from self._schema(f"{subject} {media_type}", schema, verb)

    def _schema(self, subject, schema, verb, *traits):
        yield fact(
            subject,
            *traits,
            trait(verb, self._types(schema, verb)),
            "default" in schema and f"default {schema['default']!r}",
            *bounds(schema.get("minimum"), schema.get("maximum", schema.get("maxItems"))),
        )
        presence = "required" if verb == "takes" else "always"
        for name, field in schema.get("properties", {}).items():
            present = name in schema.get("required", ()) and presence
            yield from self._schema(f"{subject} {name}", field, verb, present)

    def _types(self, schema, verb):
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if (name, verb) not in self._named:
                self._named.add((name, verb))
                self._shared += list(self._schema(f"schema {name}", self._resolved(schema), verb))
            return [name]
        if choices := schema.get("anyOf", schema.get("oneOf")):
            return [name for choice in choices for name in self._types(choice, verb)]
        if "enum" in schema:
            return ["null" if value is None else repr(value) for value in schema["enum"]]
        kinds, names = schema.get("type", "any"), []
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            inner = schema.get({"array": "items", "object": "additionalProperties"}.get(kind))
            if isinstance(inner, dict):
                names += [f"{kind}[{name}]" for name in self._types(inner, verb)]
            else:
                names.append(f"{kind}({schema['format']})" if "format" in schema and kind != "null" else kind)
        return names

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self._document["components"][section][name]
