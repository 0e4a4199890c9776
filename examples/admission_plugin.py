"""kubestage up --admission-python-files examples/admission_plugin.py"""

from kubestage.admission import Deny, Request, validating


@validating("pods", operations=["CREATE"])
def no_latest_tag(request: Request) -> None:
    for container in request.object["spec"]["containers"]:
        if container["image"].endswith(":latest"):
            raise Deny(f"pin the image of {container['name']} to a version")
