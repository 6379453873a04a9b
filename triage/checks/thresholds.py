"""The limits that a site may set, under [thresholds] in config.toml."""

from typing import Annotated

from pydantic import Field

from triage.core.models import Model

Percent = Annotated[int, Field(ge=1, le=100)]
Count = Annotated[int, Field(ge=1)]


class Thresholds(Model):
    disk_routine_percent: Percent = 85
    disk_urgent_percent: Percent = 95
    reallocated_sectors_urgent: Count = 17
    drive_hot_celsius: Count = 60
    memory_available_percent: Percent = 10
    load_per_core: Annotated[float, Field(gt=0)] = 2
    restarts: Count = 3
    certificate_routine_days: Count = 20
    certificate_urgent_days: Count = 3
