"""DeviceClasses and ResourceClaimTemplates: what a pod's claims ask for."""

from collections.abc import Iterator

from trialyard.api.base import Json
from trialyard.placement.devices.requests import Choice, Request

_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"


class Unavailable(Exception):
    """No pod could get these devices, however empty the nodes."""


class Catalog:
    def __init__(self) -> None:
        # Why DRA's objects cannot be read; empty if they can.
        self.missing = ""
        # The selectors of each class.
        self.classes: dict[str, tuple[str, ...]] = {}
        # By namespace and name, a claim's `devices`.
        self.templates: dict[tuple[str, str], Json] = {}
        # By class, the extended resource that it serves and its age.
        self._serves: dict[str, tuple[str, str]] = {}

    def put_class(self, name: str, device_class: Json | None) -> None:
        self.classes.pop(name, None)
        self._serves.pop(name, None)
        if device_class:
            spec = device_class.get("spec") or {}
            self.classes[name] = _selectors(spec)
            if resource := spec.get("extendedResourceName"):
                self._serves[name] = resource, device_class["metadata"].get("creationTimestamp", "")

    def put_template(self, namespace: str, name: str, template: Json | None) -> None:
        self.templates.pop((namespace, name), None)
        if template:
            self.templates[namespace, name] = (template["spec"].get("spec") or {}).get("devices") or {}

    def served(self) -> dict[str, Request]:
        """By extended resource, what one unit of it asks for. Of two classes the newer has it."""
        by_age = sorted(sorted(self._serves.items(), reverse=True), key=lambda item: item[1][1])
        names = {resource: name for name, (resource, _) in by_age}
        # The API server keeps the field only where the feature is on, and then these names work too.
        names |= {_IMPLICIT_RESOURCE + name: name for name in self._serves}
        return {
            each: Request((Choice(name, self.classes[name]),), implied=True) for each, name in names.items()
        }

    def request(self, device_class: str, number: int, memory: int = 0) -> Request:
        if self.missing:
            raise Unavailable(f"it asks for devices of class {device_class}, but {self.missing}")
        return Request((self._choice({"deviceClassName": device_class}),), number, memory)

    def requests_of(self, namespace: str, spec: Json) -> Iterator[Request]:
        """Those in the templates that a pod names. If they cannot be read, kube-scheduler alone decides."""
        for claim in () if self.missing else spec.get("resourceClaims") or ():
            if not (name := claim.get("resourceClaimTemplateName")):
                continue
            if (devices := self.templates.get((namespace, name))) is None:
                raise Unavailable(
                    f'resourceclaimtemplate "{name}" not found; create it in namespace {namespace}'
                )
            for request in devices.get("requests") or ():
                ways = request.get("firstAvailable") or [request["exactly"]]
                if not ways[0].get("adminAccess"):
                    number = min(
                        0 if way.get("allocationMode") == "All" else way.get("count", 1) for way in ways
                    )
                    alike_in = _alike_in(devices, request["name"])
                    choices, own_name = (
                        tuple(map(self._choice, ways)),
                        request["name"] * (len(devices["requests"]) > 1),
                    )
                    yield Request(choices, number, alike_in=alike_in, template=name, name=own_name)

    def _choice(self, way: Json) -> Choice:
        name = way["deviceClassName"]
        if name not in self.classes:
            known = (
                f"the classes are {', '.join(sorted(self.classes)[:16])}" if self.classes else "there is none"
            )
            raise Unavailable(f'deviceclass "{name}" not found; {known}')
        return Choice(name, self.classes[name] + _selectors(way), bool(way.get("tolerations")))


def _selectors(spec: Json) -> tuple[str, ...]:
    return tuple(each["cel"]["expression"] for each in spec.get("selectors") or () if each.get("cel"))


def _alike_in(devices: Json, request: str) -> str:
    constraints = (
        each for each in devices.get("constraints") or () if request in (each.get("requests") or [request])
    )
    return next((each["matchAttribute"] for each in constraints if each.get("matchAttribute")), "")
