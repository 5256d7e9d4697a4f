"""Configuration, from keyword arguments or SHARDBOARD_* environment variables."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, HttpUrl, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?")
_DEFAULT_PORT = re.compile(r"http://.*:80|https://.*:443")
_WEBHOOK_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def _split(names: object) -> object:
    return names.replace(",", " ").split() if isinstance(names, str) else names


_Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
"""In a variable, they are separated by commas."""


class Settings(BaseSettings):
    """Every setting is described in docs/reference/settings.md."""

    model_config = SettingsConfigDict(env_prefix="SHARDBOARD_", frozen=True, hide_input_in_errors=True)

    redis_url: str = Field(default="redis://127.0.0.1:6379", repr=False)
    ledger_url: str = Field(default="sqlite:///shardboard.db", repr=False)

    host: str = "127.0.0.1"
    grpc_port: int = Field(default=7400, ge=0, le=65535)
    http_port: int = Field(default=7401, ge=0, le=65535)
    keys_file: Path | None = None
    allow_keyless: bool = False
    token_secrets_file: Path | None = None
    token_max_ttl_s: float = Field(default=3_600, gt=0)
    token_rate_per_s: float = Field(default=10, gt=0)
    public_boards: _Names = ()
    cors_origins: _Names = ()
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    redis_timeout_s: float = Field(default=2.0, gt=0)
    read_patience_s: float = Field(default=2.0, ge=0)
    top_cache_s: float = Field(default=1.0, ge=0, le=1)
    replica_reads: bool = False
    max_counted_keys: int = Field(default=16_000_000, ge=0)

    max_calls: int = Field(default=4_096, ge=1)
    max_http_connections: int = Field(default=20_000, ge=1)
    max_queued: int = Field(default=200_000, ge=10_000)
    max_queue_wait_s: float = Field(default=1.0, gt=0)

    event_retention_s: float = Field(default=7 * 86_400, gt=0)
    log_retention_s: float = Field(default=300, ge=0)
    log_max_changes: int = Field(default=2_000_000, ge=0)

    check_interval_s: float = Field(default=0.5, gt=0, le=1)
    lease_s: float = Field(default=5.0, gt=0)
    view_shard_players: int = Field(default=100_000, ge=0)
    auto_rebalance: bool = True
    move_step_players: int = Field(default=5_000, ge=1, le=20_000)
    move_players_per_s: float = Field(default=100_000, gt=0)

    webhook_url: str | None = Field(default=None, repr=False)
    webhook_secrets: _Names = Field(default=(), repr=False)
    webhook_timeout_s: float = Field(default=15, gt=0, le=600)
    webhook_retention_s: float = Field(default=7 * 86_400, gt=0, allow_inf_nan=False)

    contest_versions: int = Field(default=20, ge=1, le=1_000)
    contest_idle_s: float = Field(default=1_800, gt=0)
    contest_dir: Path | None = None

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        """An origin in any other form than a browser's would silently never match."""
        for origin in origins:
            if not _ORIGIN.fullmatch(origin) or _DEFAULT_PORT.fullmatch(origin):
                raise ValueError(
                    f"{origin!r} must be like https://play.example.com: lower case, no path, no default port"
                )
        return origins

    @field_validator("webhook_url")
    @classmethod
    def _check_webhook_url(cls, url: str | None) -> str | None:
        try:
            return str(HttpUrl(url)) if url else None
        except ValueError:  # Its message would quote the URL, which may hold a password.
            raise ValueError("it must be like https://game.example.com/hooks") from None

    @field_validator("webhook_secrets")
    @classmethod
    def _check_webhook_secrets(cls, secrets: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if (info.data.get("webhook_url") and not secrets) or not all(map(_WEBHOOK_SECRET.fullmatch, secrets)):
            raise ValueError(
                "webhooks need a secret, which is whsec_ and then 24 or more random bytes in base64"
            )
        return secrets
