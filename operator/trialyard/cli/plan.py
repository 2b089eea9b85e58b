"""`trialyard plan`. It runs the operator's planner over its own reading of the cluster."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import click

from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.api.documents import Document
from trialyard.api.fields import MAX_TRIALS
from trialyard.api.status import Waiting
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.cli.console import show, show_json, table
from trialyard.cli.errors import Failure
from trialyard.cli.installed_config import config_option, installed_config, read_config
from trialyard.cli.options import Target, cluster_options, output_option, set_option
from trialyard.cli.validation.file import read_manifests
from trialyard.cli.wait_table import show_wait, some_of
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.manifest import parse, refuse_invalid
from trialyard.client.submit import Submission
from trialyard.controllers.placing.admission import find_shape
from trialyard.controllers.placing.observer import Listeners, Observer
from trialyard.kube.client import Api
from trialyard.kube.kinds import CLAIM, CLAIM_TEMPLATE
from trialyard.manifests.definition import Definition
from trialyard.placement.devices.catalog import Unavailable
from trialyard.placement.shape import Invalid
from trialyard.placement.volumes import read_claim
from trialyard.results.text import plural
from trialyard.sharing.demand import Demand
from trialyard.sharing.planner import Planner
from trialyard.sharing.preview import Preview, preview
from trialyard.tuning.search import make_search
from trialyard.tuning.search.space import sample_params


@dataclass(frozen=True)
class _Request:
    workload: Definition
    trials: int = 1
    together: bool = False


@click.command("plan")
@click.argument("file", type=click.File("rb"))
@set_option
@config_option
@output_option()
@cluster_options
def command(
    file: BinaryIO, settings: tuple[str, ...], config: BinaryIO | None, output: str, target: Target
) -> None:
    """Say how many of FILE's trials would start now, and where.

    Creates nothing, and exits with 1 if none would start. It needs the right to list nodes, pods and
    volumes across the cluster.
    """
    documents = Submission.prepare(read_manifests(file), set=settings, source=file.name).documents
    for document in documents:
        refuse_invalid(file.name, document)
    given = read_config(config) if config else None

    async def answer(cluster: Cluster) -> list[tuple[Definition, Preview]]:
        asked = [each for document in documents if (each := _request(document, cluster.namespace))]
        planner = Planner(given or await installed_config(cluster.api) or Config())
        namespaces = sorted({each.workload.namespace for each in asked})
        observer = Observer(cluster.api, planner.ledger, namespaces, Listeners())
        await observer.read_once()
        _expect_claims(observer, documents, cluster.namespace)
        return await _preview(cluster.api, planner, observer, asked)

    previews = in_cluster(target, answer)
    if output == "json":
        show_json([_as_json(*each) for each in previews])
    else:
        for position, each in enumerate(previews):
            if position:
                show()
            _show(*each)
    if stuck := [workload.name for workload, seen in previews if not seen.starting]:
        raise Failure(f"no trial of {', '.join(stuck)} would start now")


def _request(document: Document, default_namespace: str) -> _Request | None:
    spec = parse(document)
    if isinstance(spec, list):
        return None
    metadata, uid = document.body["metadata"], str(uuid.uuid4())
    name = metadata.get("name") or metadata.get("generateName", "").rstrip("-.")
    namespace = metadata.get("namespace") or default_namespace
    if not isinstance(spec, TuningJobSpec):
        return _Request(Definition("TrialGroup", namespace, name, uid, uid, spec, None, spec.params))
    params, points = sample_params(spec.parameters), make_search(spec, 0).size
    trials = min(filter(None, (spec.max_trials, points, spec.parallelism, MAX_TRIALS)))
    workload = Definition(
        "TuningJob",
        namespace,
        name,
        uid,
        uid,
        spec.trial_template,
        spec.placement,
        params,
        objective=spec.objective,
    )
    return _Request(workload, trials, spec.placement.together)


def _expect_claims(observer: Observer, documents: Sequence[Document], default_namespace: str) -> None:
    """A claim in the same file would be there by the time that the job is."""
    for body in (document.body for document in documents if document.body.get("kind") == CLAIM.name):
        try:
            key = body["metadata"].get("namespace") or default_namespace, body["metadata"]["name"]
            observer.volumes.claims.setdefault(key, read_claim(body))
        except (AttributeError, KeyError, TypeError) as error:
            raise Failure(f"a {CLAIM.name} needs metadata.name and a spec with accessModes") from error
    for body in (document.body for document in documents if document.body.get("kind") == CLAIM_TEMPLATE.name):
        try:
            key = body["metadata"].get("namespace") or default_namespace, body["metadata"]["name"]
            observer.catalog.put_template(*key, body)
            with contextlib.suppress(Unavailable):
                list(
                    observer.catalog.requests_of(
                        key[0], {"resourceClaims": [{"resourceClaimTemplateName": key[1]}]}
                    )
                )
        except (AttributeError, KeyError, TypeError) as error:
            raise Failure(
                f"a {CLAIM_TEMPLATE.name} needs metadata.name, and requests as in resource.k8s.io/v1"
            ) from error


async def _preview(
    api: Api, planner: Planner, observer: Observer, asked: list[_Request]
) -> list[tuple[Definition, Preview]]:
    shapes = await asyncio.gather(
        *(find_shape(api, planner.config, observer, each.workload) for each in asked)
    )
    demands, refused = [], {}
    for position, (each, shape) in enumerate(zip(asked, shapes, strict=True)):
        work = each.workload
        if isinstance(shape, Invalid):
            raise Failure(f"{work.name}: {shape.message}")
        if isinstance(shape, Waiting):
            refused[work.uid] = Preview(each.trials, waiting=shape)
        else:
            together = each.trials * each.together
            demands.append(
                Demand(work.uid, work.namespace, work.name, position, shape, each.trials, together, list)
            )
    previews = preview(planner, demands, time.time()) | refused
    return [(each.workload, previews[each.workload.uid]) for each in asked]


def _as_json(workload: Definition, seen: Preview) -> Json:
    return {
        "kind": workload.kind,
        "name": workload.name,
        "pool": workload.template.pool,
        "wanted": seen.wanted,
        "starting": seen.starting,
        "fitsAtOnce": seen.fits_at_once,
        "pods": dict(seen.pods),
        "waiting": seen.waiting and seen.waiting.to_json(),
        "note": seen.note,
    }


def _show(workload: Definition, seen: Preview) -> None:
    if workload.placement is None:
        show(f"TrialGroup {workload.name} would {'start now' if seen.starting else 'wait'}.")
    else:
        show(f"TuningJob {workload.name}: {seen.starting} of {plural(seen.wanted, 'trial')} would start now.")
        show(f"Free of all trials, pool {workload.template.pool} would hold {seen.fits_at_once} at once.")
    if seen.note:
        show(seen.note)
    if seen.pods:
        alike: dict[int, list[str]] = {}
        for node, pods in seen.pods.most_common():
            alike.setdefault(pods, []).append(node)
        rows = table("NODES", "PODS ON EACH", "WHICH", right=["NODES", "PODS ON EACH"])
        for pods, nodes in alike.items():
            rows.add_row(str(len(nodes)), str(pods), some_of(nodes[:8], len(nodes), width=52))
        show()
        show(rows)
    if seen.waiting:
        show()
        show_wait(seen.waiting)
