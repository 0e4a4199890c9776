"""The batch group."""

from dataclasses import replace

from kubestage_registry.api import Api
from kubestage_registry.kinds.batch import cronjobs, jobs, status
from kubestage_registry.kinds.pods import template_rule
from kubestage_registry.kinds.pods.templates import TemplateAt


def install(api: Api) -> None:
    template, gates = template_rule(api), api.context.gates
    job = jobs.strategy(template)
    if not gates["JobManagedBy"]:
        job = replace(job, subresources={"status": status.TRUSTED_STATUS})
    in_cron_job = TemplateAt("spec.jobTemplate.spec.template")
    api.define("batch", "jobs", TemplateAt("spec.template").under(gates, job))
    api.define("batch", "cronjobs", in_cron_job.under(gates, cronjobs.strategy(template)))
