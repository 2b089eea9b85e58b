"""The points that are appended to `search.startWith` after a job has begun."""

from trialyard.api.base import Json


def split_added(spec: Json, status: Json) -> tuple[Json, list[Json]]:
    """The spec as the job began with it, and those points. A bad one must not keep the job from opening."""
    points, count = spec.get("search", {}).get("startWith", []), status.get("startingPoints")
    if count is None or len(points) <= count:
        return spec, []
    return spec | {"search": spec["search"] | {"startWith": points[:count]}}, points[count:]
