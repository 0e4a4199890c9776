"""CronJob."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.apps.common import SELECTOR
from kubestage_registry.kinds.batch.schedule import check_schedule, is_time_zone
from kubestage_registry.kinds.batch.spec import spec_defaults, spec_rule, spec_warnings
from kubestage_registry.kinds.pods.templates import TemplateAt, if_changed, name_warnings, spec_of
from kubestage_registry.rules import (
    Errors,
    Rule,
    fields,
    must,
    non_negative,
    one_of,
    ratcheted,
    required,
    when,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, since, value_at
from kubestage_registry.strategy import Create, Strategy, Table, Update

_TEMPLATE = TemplateAt("spec.jobTemplate.spec.template")
# A Job's name is at most 63 characters, and the controller adds 11.
_LONGEST_NAME = 52

_defaults = defaults(
    spec=defaults(
        concurrencyPolicy="Allow",
        suspend=False,
        successfulJobsHistoryLimit=3,
        failedJobsHistoryLimit=1,
        jobTemplate=defaults(spec=spec_defaults),
    )
)


def _schedule(text: str) -> Errors:
    try:
        check_schedule(text)
    except ValueError as error:
        yield FieldError.invalid("", text, str(error))
    if "TZ" in text:
        yield FieldError.invalid("", text, "cannot use TZ or CRON_TZ; use the timeZone field")


_generated = must(lambda _: False, "each Job's selector is generated")
_short_name = fields(
    metadata=fields(
        name=must(
            lambda name: len(name) <= _LONGEST_NAME,
            f"must be no more than {_LONGEST_NAME} characters",
        )
    )
)


def _warnings(cron_job: Object) -> Iterator[str]:
    return spec_warnings("spec.jobTemplate.spec", cron_job["spec"]["jobTemplate"]["spec"])


def _last_schedule(cron_job: Object) -> str:
    moment = dig(cron_job, "status", "lastScheduleTime")
    return since(moment) if moment else NONE


def strategy(template: Rule) -> Strategy:
    job = fields(spec_rule(template), selector=_generated, manualSelector=when(bool, one_of(False)))
    rule = fields(
        _short_name,
        spec=fields(
            schedule=required(_schedule),
            timeZone=must(is_time_zone, "must be a name in the IANA time zone database"),
            startingDeadlineSeconds=non_negative,
            concurrencyPolicy=one_of("Allow", "Forbid", "Replace"),
            jobTemplate=fields(spec=job),
            successfulJobsHistoryLimit=non_negative,
            failedJobsHistoryLimit=non_negative,
        ),
    )
    return kind(
        defaults=_defaults,
        rechecks_prefix=False,
        generation=spec_of,
        create=Create(
            _TEMPLATE.drop_gated, rule, lambda obj: [*name_warnings(obj), *_warnings(obj)]
        ),
        update=Update(_TEMPLATE.drop_newly_gated, ratcheted(rule), if_changed(spec_of, _warnings)),
        table=Table.of(
            NAME,
            column("Schedule", "When it runs, in cron's notation.", "spec.schedule"),
            column("Timezone", "The zone of that schedule.", value_at("spec.timeZone", NONE)),
            column(
                "Suspend",
                "Whether it is paused.",
                lambda obj: str(obj["spec"]["suspend"]),
                type="boolean",
            ),
            column(
                "Active",
                "Its Jobs that are running.",
                lambda obj: len(obj["status"].get("active", ())),
                type="integer",
            ),
            column("Last Schedule", "How long ago it last started a Job.", _last_schedule),
            AGE,
            *_TEMPLATE.columns(),
            (SELECTOR[0], lambda obj: SELECTOR[1](obj["spec"]["jobTemplate"])),
        ),
    )
