import pytest

from tests.harness import ApiError


@pytest.fixture
def dry_run(control_plane):
    """Creates a manifest as a dry run, and gives the stored object or the API server's refusal."""
    _, api = control_plane

    def create(manifest, kind=None):
        path = api.path(kind or manifest["kind"], "default")
        try:
            return api.request("POST", path, manifest, fieldValidation="Strict", dryRun="All")
        except ApiError as error:
            assert error.status in (400, 422), error
            return error.message

    return create
