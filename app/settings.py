"""Settings from the environment. Each has a variable: `max_batch` is PLATE_LOCATOR_MAX_BATCH."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from plate_locator import OptionError, Options
from plate_locator.errors import describe_problems
from plate_locator.options import GENERAL_PRESETS, PresetName
from plate_locator.parallel import compute_pixel_budget, count_usable_cores
from plate_locator.paths import is_directory

from .net.urls import split_url
from .typo_suggestions import reject_typos

PREFIX = "PLATE_LOCATOR_"
_Keys = Annotated[tuple[SecretStr, ...], NoDecode]
_Topic = Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$", max_length=100)]
_Days = Annotated[float, Field(gt=0, le=10_000)]
_Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode]


def _check_directory(path: Path) -> Path:
    """pydantic's `DirectoryPath` reports a permission error as a missing directory."""
    try:
        if is_directory(path):
            return path
    except OSError as error:
        raise ValueError(f"cannot access it: {error.strerror}") from None
    raise ValueError("it is not a directory")


_Directory = Annotated[Path, AfterValidator(_check_directory)]


class _SettingsGroup(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )


class _DetectionSettings(_SettingsGroup):
    """The locator's networks, and its options for requests that give none."""

    models: _Directory | None = None
    profiles: _Directory | None = None
    preset: PresetName | None = None
    min_score: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    read: bool | None = None
    regions: str | None = None
    patterns: Annotated[tuple[str, ...] | None, NoDecode] = None

    @field_validator("patterns", mode="before")
    @classmethod
    def _split_patterns(cls, text: Any) -> Any:
        """At commas, other than those in a repeat such as {1,3}."""
        if not isinstance(text, str):
            return text
        return [each.strip() for each in re.split(r",(?!\d*\})", text) if each.strip()]

    @field_validator("preset", mode="before")
    @classmethod
    def _check_preset(cls, preset: Any) -> Any:
        if preset not in (None, *GENERAL_PRESETS):
            raise ValueError(f"it must be one of {', '.join(GENERAL_PRESETS)}")
        return preset

    @model_validator(mode="after")
    def _check_locator_options(self) -> Self:
        self.build_locator_options()
        return self

    def build_locator_options(self) -> Options:
        """Only the options that were set count as given, in `model_fields_set`."""
        return Options().apply_changes(**self.model_dump(include=set(Options.model_fields)))


class _AccessSettings(_SettingsGroup):
    """Where the service listens, and who may use it."""

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    api_keys: _Keys = ()
    admin_keys: _Keys = ()
    trusted_networks: _Networks = ()
    proxy_networks: _Networks = ()

    @field_validator("api_keys", "admin_keys", "trusted_networks", "proxy_networks", mode="before")
    @classmethod
    def _split_at_commas(cls, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        if not (items := [item.strip() for item in text.split(",") if item.strip()]):
            raise ValueError("it is set, but holds no key or network")
        return items

    @model_validator(mode="after")
    def _check_trusted_networks(self) -> Self:
        if self.trusted_networks and not self.api_keys:
            raise ValueError(
                f"{PREFIX}TRUSTED_NETWORKS opens only a few routes, so the rest need "
                f"{PREFIX}API_KEYS too"
            )
        return self

    @model_validator(mode="after")
    def _check_keys_are_distinct(self) -> Self:
        if set(self.api_keys) & set(self.admin_keys):
            raise ValueError("an admin key must not be an API key too, as those are in cameras")
        return self


class _CapacitySettings(_SettingsGroup):
    """The service's limits on concurrency, size and time."""

    workers: int = Field(default_factory=count_usable_cores, ge=1, le=256)
    queue_per_worker: int = Field(16, ge=0)
    max_body_bytes: PositiveInt = 64_000_000  # a 200-megapixel phone's JPEG
    max_buffered_bytes: PositiveInt = 250_000_000
    max_batch: PositiveInt = 32
    max_parts: PositiveInt = 64
    max_decoding_pixels: PositiveInt | None = None
    upload_seconds: PositiveFloat = 30
    idle_seconds: PositiveInt = 75  # over nginx's 60, so the proxy closes first
    job_seconds: PositiveFloat = 60
    max_cameras: PositiveInt = 10_000

    @model_validator(mode="after")
    def _check_buffer_size(self) -> Self:
        if self.max_buffered_bytes < self.max_body_bytes:
            raise ValueError(f"{PREFIX}MAX_BUFFERED_BYTES is below {PREFIX}MAX_BODY_BYTES")
        return self

    @property
    def decoding_pixels(self) -> int:
        return self.max_decoding_pixels or compute_pixel_budget(self.workers)


class _StorageSettings(_SettingsGroup):
    """The database's location, retention and size limit."""

    data: Path | None = None
    database_url: SecretStr | None = None
    retention_days: _Days = 30
    longest_stay_days: _Days = 7
    max_stored_bytes: int = Field(10_000_000_000, ge=100_000)

    @field_validator("database_url")
    @classmethod
    def _check_database_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            split_url(url.get_secret_value(), "postgresql", "postgres", "postgresql+psycopg")
        return url

    @property
    def data_directory(self) -> Path:
        return self.data or platformdirs.user_state_path("plate-locator", appauthor=False)


class _ReportingSettings(_SettingsGroup):
    """The log, the webhook and the broker."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None
    webhook_pictures: bool = False
    mqtt_url: SecretStr | None = None
    mqtt_topic: _Topic = "plate-locator"
    mqtt_discovery_topic: _Topic = "homeassistant"
    mqtt_pictures: bool = False
    late_seconds: PositiveFloat = 10

    @field_validator("mqtt_url")
    @classmethod
    def _check_mqtt_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not split_url(url.get_secret_value(), "mqtt", "mqtts").hostname:
            raise ValueError("it has no host")
        return url

    @field_validator("log_level", mode="before")
    @classmethod
    def _normalize_log_level(cls, level: Any) -> str:
        return str(level).lower()

    @model_validator(mode="after")
    def _check_webhook_secret(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError(f"a webhook is signed, so it needs {PREFIX}WEBHOOK_SECRET too")
        return self


class Settings(
    _DetectionSettings, _AccessSettings, _CapacitySettings, _StorageSettings, _ReportingSettings
):
    """All of the above. docs/deployment.md describes each."""


def load_settings(**overrides: Any) -> Settings:
    """From the environment, and the `overrides` that are not None.

    Raises:
        OptionError: A value is impossible, or a variable looks like a setting and is none.
    """
    variables = [name.upper() for name in os.environ if name.upper().startswith(PREFIX)]
    names = [name.removeprefix(PREFIX) for name in variables]
    known_names = [name.upper() for name in Settings.model_fields]
    try:
        reject_typos(names, known_names)
        for name in names:
            if name not in known_names and name.lower() in Options.model_fields:
                raise OptionError(f"{name} is an option of a request, and not a setting")
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except OptionError as error:
        raise OptionError(f"bad setting after {PREFIX}: {error}") from None
    except ValidationError as error:
        problems = [
            {**problem, "loc": [PREFIX + str(name).upper() for name in problem["loc"][:1]]}
            for problem in error.errors()
        ]
        raise OptionError(f"bad setting: {describe_problems(problems)}") from None
