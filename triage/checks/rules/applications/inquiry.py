"""How one application is looked into."""

from collections.abc import Sequence

from triage.checks.engine import Case, Reading, separately
from triage.checks.facts.application_settings import settings_of
from triage.checks.facts.complaints import Application
from triage.checks.facts.services import Service
from triage.checks.rulebook.applications import APP_SETTING
from triage.checks.rules.applications import (
    dependencies,
    named_settings,
    php,
    php_environment,
    releases,
    variables,
    workers,
)
from triage.checks.rules.applications.subject import Subject


def look_into(case: Case, application: Application, running: Sequence[Service], now: float) -> Reading[None]:
    subject = Subject(case, application, (yield from settings_of(application)), running, now)
    if application.is_php:
        yield from separately([php_environment.examine(subject)])
        if application.service.name in APP_SETTING.subjects_in(case.findings):
            return  # without its variables, it dials and logs in wrongly
    own = [php.examine] if application.is_php else [variables.examine, workers.examine]
    yield from separately(examine(subject) for examine in (dependencies.examine, *own))
    # These know less about the fault, so each is asked only if nothing has been found.
    for examine in (php.examine_generally,) if application.is_php else (releases.examine, named_settings.examine):
        if all(finding.key.partition(":")[2] != application.service.name for finding in case.findings):
            yield from separately([examine(subject)])
