from kubestage.configfile import ConfigError
from kubestage.contracts.admission import MUTATE, VALIDATE
from kubestage.runtime.context import Context
from kubestage_admission.chain import Chain
from kubestage_admission.cluster import Cluster
from kubestage_admission.flags import PYTHON_FILES
from kubestage_admission.order import ORDER, PYTHON_PLUGINS_BEFORE, chosen
from kubestage_admission.plugin import Plugin
from kubestage_admission.python_plugins import PythonPlugin, discover


def build_chain(context: Context) -> Chain:
    cluster = Cluster(context)
    functions = discover(context.settings[PYTHON_FILES])
    names = chosen(context.settings, set(functions))
    if context.gates.withholds("MutatingAdmissionPolicy"):
        names.discard("MutatingAdmissionPolicy")
    if unknown := cluster.configuration.entries.keys() - {entry.name for entry in ORDER}:
        why = f"there is no built-in plugin {min(unknown)!r}"
        raise ConfigError(cluster.configuration.path, why, "plugins")
    plugins: list[Plugin] = []
    for entry in ORDER:
        if entry.name == PYTHON_PLUGINS_BEFORE:
            plugins += (PythonPlugin(cluster, f) for name, f in functions.items() if name in names)
        if entry.name in names:
            plugins.append(entry.load()(cluster))
    return Chain(plugins)


async def start(context: Context) -> None:
    chain = build_chain(context)
    context.handle(MUTATE, chain.mutate)
    context.handle(VALIDATE, chain.validate)
