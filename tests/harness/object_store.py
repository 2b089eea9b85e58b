"""A real S3-compatible server, MinIO, with one bucket."""

import os
import subprocess
import urllib.request
from contextlib import suppress

import botocore.session

from tests.harness.waiting import wait_for
from trialyard.sandbox.binaries import ensure
from trialyard.sandbox.ports import LOOPBACK, Ports

BUCKET, USER, PASSWORD = "models", "test-user", "test-password-4711"


class ObjectStore:
    def __init__(self, folder, host=LOOPBACK):
        self._folder, self._ports = folder, Ports()
        self.port = self._ports.reserve()
        self._address, self._console = f"{host}:{self.port}", f"{LOOPBACK}:{self._ports.reserve()}"
        #: What a client needs to talk to this server, and to no other.
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
        }
        self.start()
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{self._address}",
            aws_access_key_id=USER,
            aws_secret_access_key=PASSWORD,
        )
        self.client.create_bucket(Bucket=BUCKET)

    def start(self):
        env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "HOME": str(self._folder)}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        where = [f"--address={self._address}", f"--console-address={self._console}", self._folder / "data"]
        argv = [ensure("minio-server") / "minio", "server", "--quiet", *where]
        self._server = subprocess.Popen(argv, env=env)
        wait_for(self._is_ready, what="MinIO")

    def _is_ready(self):
        with suppress(OSError), urllib.request.urlopen(f"http://{self._address}/minio/health/cluster"):
            return True

    def kill(self):
        self._server.kill()
        self._server.wait()

    def close(self):
        self.kill()
        self._ports.close()

    def keys(self, prefix):
        """Those below it, without it."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{prefix}/")
        return sorted(each["Key"][len(prefix) + 1 :] for page in pages for each in page.get("Contents", ()))

    def read(self, key):
        return self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()

    def unfinished_uploads(self):
        """How many have parts on the server's disk. MinIO's own listing forgets them at a restart."""
        return len({part.parent for part in (self._folder / "data/.minio.sys/multipart").rglob("part.*")})
