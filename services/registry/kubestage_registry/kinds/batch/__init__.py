"""The batch group."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.batch import cronjobs, jobs
from kubestage_registry.kinds.pods import template_rule


def install(api: Api) -> None:
    template = template_rule(api)
    api.define("batch", "jobs", jobs.strategy(template))
    api.define("batch", "cronjobs", cronjobs.strategy(template))
