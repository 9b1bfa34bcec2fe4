"""A small internet on loopback: signed repositories, a registry and wheels, and a site that names them."""

import base64
import contextlib
import functools
import gzip
import hashlib
import io
import json
import random
import shutil
import subprocess
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import yaml

from rackwright.lab.mirror.apt import Package, build_repository, create_signing_key

LOGIN = "reader:s3cret-word"
MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"
SHARED_LAYER = random.Random(0).randbytes(5000)


def _driver(version):
    library = Package("libnvidia-compute", f"{version}-1")
    return [
        library,
        Package("nvidia-open", f"{version}-1", [library.exactly, "dkms"]),
        Package("nvidia-persistenced", f"{version}-1"),
    ]


REPOSITORIES = {
    "system": [
        Package("dkms", "3.0", ["g++"]),
        Package("g++", "4:14.2~rc1+b1", ["libc6 | musl"]),
        *(Package(name, "1") for name in ("libc6", "musl", "unasked", "openssh-server", "site-tool")),
    ],
    "private": [*_driver("590.48.01"), *_driver("595.84")],
}


class Internet:
    def __init__(self, folder):
        self.folder, self.requests, self.broken = folder, [], set()

    def publish(self, plain_packages):
        """`plain_packages`, as NAME or NAME=VERSION, need only the C library."""
        plain = [Package(*f"{each}=1".split("=")[:2], ["libc6"]) for each in plain_packages]
        for name, packages in REPOSITORIES.items():
            keyring = self.folder / f"keys-{name}"
            keyring.mkdir(mode=0o700)
            create_signing_key(keyring)
            build_repository(self.folder / name, packages + (plain if name == "system" else []), keyring)
            shutil.rmtree(keyring, ignore_errors=True)  # which ends gpg's agent

    def push(self, image, content, architecture="amd64"):
        name, _, tag = image.partition(":")
        layers = [_tar("shared", SHARED_LAYER), _tar("own", content)]
        settings = {
            "architecture": architecture,
            "os": "linux",
            "config": {"Entrypoint": ["/own"]},
            "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
        }

        def blob(data, kind):
            self._write(f"v2/{name}/blobs/{digest(data)}", data)
            return {"mediaType": f"application/vnd.docker.{kind}", "digest": digest(data), "size": len(data)}

        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": blob(json.dumps(settings).encode(), "container.image.v1+json"),
            "layers": [blob(gzip.compress(each, mtime=0), "image.rootfs.diff.tar.gzip") for each in layers],
        }
        self._write(f"v2/{name}/manifests/{tag}", json.dumps(manifest).encode())

    def _write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def fetched(self, word):
        return [path for path in self.requests if word in path]

    @contextlib.contextmanager
    def served(self):
        handler = functools.partial(_Handler, self)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            self.host = f"127.0.0.1:{server.server_port}"
            yield self
            server.shutdown()

    def settings(self):
        system, private = f"http://{self.host}/system/", f"http://{LOGIN}@{self.host}/private/"
        return {
            "bundle_platform": "debian-13",
            "bundle_system_repositories": [{"url": system, "key": str(self.folder / "system/key.asc")}],
            "nvidia_driver_repository": private,
            "nvidia_driver_repository_key": "{{ nvidia_driver_repository }}key.asc",
            **{f"{role}_repository": system for role in ("container_toolkit", "grafana")},
            **{f"{role}_repository_key": f"{system}key.asc" for role in ("container_toolkit", "grafana")},
            "docker_daemon_options": {"insecure-registries": [self.host]},
            "serving_vllm_image": f"{self.host}/engine:v1",
            "dcgm_exporter_image": f"{self.host}/exporter:v1",
        }


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, internet, *arguments):
        self.internet = internet
        super().__init__(*arguments, directory=internet.folder)

    def do_GET(self):
        login = f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
        if self.path.startswith("/private") and self.headers["Authorization"] != login:
            self.send_error(401)
        elif any(word in self.path for word in self.internet.broken):
            self.send_error(404)
        else:
            self.internet.requests.append(self.path)
            super().do_GET()

    def guess_type(self, path):
        return MANIFEST_TYPE if "/manifests/" in path else "application/octet-stream"

    def log_message(self, *_):
        pass


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _tar(name, content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def write_site(folder, settings, **own_settings):
    """Ansible remembers the files that it has read, so each site needs a folder of its own."""
    hosts = {f"{name}.example.invalid": own_settings.get(name) for name in ("node01", "node02")}
    site = {
        "all": {"vars": {"node_profile": "rtx4090x4", **settings}},
        "control": {"hosts": {"control.example.invalid": own_settings.get("control")}},
        "gpu_nodes": {"hosts": hosts},
    }
    folder.mkdir(exist_ok=True)
    path = folder / f"hosts{len(list(folder.iterdir()))}.yml"
    path.write_text(yaml.safe_dump(site))
    return path


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout
