"""The kinds of object that Trialyard reads and writes, and their URLs."""

from dataclasses import dataclass
from urllib.parse import quote

from trialyard.api.names import API_VERSION


@dataclass(frozen=True, slots=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        parts = ["/api" if self.api_version == "v1" else "/apis", self.api_version]
        if self.namespaced and namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        parts += [quote(part, safe="") for part in (name, subresource) if part]
        return "/".join(parts)


POD = Kind("v1", "Pod", "pods")
NODE = Kind("v1", "Node", "nodes", namespaced=False)
SERVICE = Kind("v1", "Service", "services")
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
EVENT = Kind("v1", "Event", "events")
SECRET = Kind("v1", "Secret", "secrets")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
TOKEN_REVIEW = Kind("authentication.k8s.io/v1", "TokenReview", "tokenreviews", namespaced=False)
ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", namespaced=False
)
SUBJECT_ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False
)
CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False
)
_DRA = "resource.k8s.io/v1"
DEVICE_CLASS = Kind(_DRA, "DeviceClass", "deviceclasses", namespaced=False)
RESOURCE_SLICE = Kind(_DRA, "ResourceSlice", "resourceslices", namespaced=False)
RESOURCE_CLAIM = Kind(_DRA, "ResourceClaim", "resourceclaims")
CLAIM_TEMPLATE = Kind(_DRA, "ResourceClaimTemplate", "resourceclaimtemplates")
TUNING_JOB = Kind(API_VERSION, "TuningJob", "tuningjobs")
TRIAL_GROUP = Kind(API_VERSION, "TrialGroup", "trialgroups")
