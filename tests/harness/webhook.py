"""An admission webhook on loopback that fails closed, and can be slow, deny, or be down."""

import json
import ssl
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

NAME = "policy.example.com"


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], "allowed": self.server.allows(request)}
        if patch := self.server.patches and self.server.patches(request):
            encoded = b64encode(json.dumps(patch).encode()).decode()
            review["response"] |= {"patchType": "JSONPatch", "patch": encoded}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    """Answers with `allows(request)` about `resources` in one namespace. While down it hangs up.

    With `patches(request)`, which gives a JSON patch, it is a mutating one.
    """

    request_queue_size = 128

    def __init__(
        self, cluster, resources, operations=("CREATE",), namespace=None, allows=lambda _: True, patches=None
    ):
        super().__init__(("127.0.0.1", 0), _Review)
        self.allows, self.patches, self.down, self.calls_missed = allows, patches, False, 0
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        namespace = namespace or cluster.namespace
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": resources}
        webhook = {
            "name": NAME,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [rule],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.server_port}",
                "caBundle": b64encode(authority.cert_pem.bytes()).decode(),
            },
        }
        role = "Mutating" if patches else "Validating"
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{role}WebhookConfiguration"}
        cluster.apply({**kind, "metadata": {"name": namespace}, "webhooks": [webhook]})

    def verify_request(self, *_):
        self.calls_missed += self.down
        return not self.down

    def handle_error(self, *_):
        """The API server hangs up on a call that nobody waits for any more."""

    def close(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()
