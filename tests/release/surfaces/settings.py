"""The settings, by keyword and by environment variable."""

from tests.release.facts import bounds, fact, trait


def describe(settings_class):
    schema = settings_class.model_json_schema()
    yield fact("Settings", f"env-prefix {settings_class.model_config['env_prefix']}")
    for name, field in schema["properties"].items():
        choices = field.get("anyOf", [field])
        yield fact(
            f"Settings {name}",
            "required" if name in schema.get("required", ()) else f"default {field.get('default')!r}",
            trait("takes", (kind for choice in choices for kind in _types(choice))),
            *bounds(field.get("minimum", field.get("exclusiveMinimum")), field.get("maximum")),
        )


def _types(schema):
    return map(repr, schema["enum"]) if "enum" in schema else [schema["type"]]
