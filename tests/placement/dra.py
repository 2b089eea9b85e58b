"""DRA's objects, as NVIDIA's driver would publish them."""

DRIVER, MIG = "gpu.nvidia.com", "mig.nvidia.com"
BIG = f"device.capacity['{DRIVER}'].memory.compareTo(quantity('50Gi')) >= 0"


def _object(kind, name, spec):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=DRIVER, **spec):
    kind = name.partition(".")[0]
    selects = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{kind}'"
    return _object("DeviceClass", name, {"selectors": _selectors(selects), **spec})


def gpu(memory="40Gi", profile=None, **attributes):
    attributes = (
        {"type": "mig", "profile": profile, **attributes} if profile else {"type": "gpu", **attributes}
    )
    typed = {
        name: value if isinstance(value, dict) else {"string": value} for name, value in attributes.items()
    }
    return {"attributes": typed, "capacity": {"memory": {"value": memory}}}


def resource_slice(node, *devices, name=None, generation=1, slices=1, **spec):
    """With no node, every node reaches its devices."""
    name = name or node or "network"
    pool = {"name": node or "network", "generation": generation, "resourceSliceCount": slices}
    listed = [{"name": f"{name}-{index}", **each} for index, each in enumerate(devices)]
    where = {"nodeName": node} if node else {"allNodes": True}
    return _object(
        "ResourceSlice", name, {"driver": DRIVER, "pool": pool, "devices": listed, **where, **spec}
    )


def exactly(*expressions, name="gpu", **fields):
    return {
        "name": name,
        "exactly": {"deviceClassName": DRIVER, "selectors": _selectors(*expressions), **fields},
    }


def claim_template(name, *requests, **devices):
    return _object(
        "ResourceClaimTemplate", name, {"spec": {"devices": {"requests": list(requests), **devices}}}
    )


def claiming(template):
    """A podTemplate."""
    container = {"name": "trial", "resources": {"claims": [{"name": "own"}]}}
    claims = [{"name": "own", "resourceClaimTemplateName": template}]
    return {"spec": {"resourceClaims": claims, "containers": [container]}}
