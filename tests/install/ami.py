"""A BMC with the quirks that users report of AMI's MegaRAC. Each one that is missed stops the install."""

import base64
import hashlib
import http.client
import json
import os
import re
import ssl
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.install.machines import run, write

PASSWORD = "bmc pässword 7c1e"
SYSTEM, MANAGER = "/redfish/v1/Systems/Self", "/redfish/v1/Managers/Self"
DRIVE, OEM = f"{MANAGER}/VirtualMedia/CD1", f"{MANAGER}/Actions/Oem/AMIVirtualMedia"
RESETS = ["On", "ForceOff", "ForceRestart", "GracefulShutdown"]
# Shortened from seconds and minutes.
DELAY_SECONDS, SETTLE_SECONDS = 0.15, 0.9
RANGE_BYTES = 256 * 1024


def make_certificate(folder):
    """Returns its file, its key's, and its fingerprint."""
    pem, key = folder / "bmc.pem", folder / "bmc.key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bmc.invalid"
    run(
        "openssl",
        "req",
        *options.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        pem,
    )
    return pem, key, hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem.read_text())).digest().hex(":").upper()


class RefusalError(Exception):
    def __init__(self, status, name, message=""):
        info = {"MessageId": name, "Message": message or name, "Severity": "Critical"}
        self.answer = (
            status,
            {"error": {"code": name, "message": info["Message"], "@Message.ExtendedInfo": [info]}},
        )


def link(path):
    return {"@odata.id": path}


def resource(path, **fields):
    return link(path) | {"Id": path.rpartition("/")[2], "Name": "Example"} | fields


def require(condition, *refusal):
    if not condition:
        raise RefusalError(*refusal)


class AmiBmc:
    """`faults` are nfs_only, cannot_open, stuck_cd, no_media, and settings_advertised."""

    def __init__(self, machine, certificate, media_port):
        self.machine, self.media_port, self.faults = machine, media_port, set()
        self.power, self.boot, self.etag = "Off", {}, 1
        self.remote_media, self.drive_at, self.off_at = False, None, 0
        self.media, self.inserted_at, self.offers = None, None, []
        self.settle_seconds = SETTLE_SECONDS
        self.hiccups = []  # "garbled", "denied" or None: its next answers once the machine is on
        self.writes, self.logins, self.errors = [], [], []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.bmc = self
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate[:2])
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        assert self.errors == []

    def get(self, path):
        has_drive = self.drive_at and time.monotonic() > self.drive_at
        actions = {
            f"#AMIVirtualMedia.{n}": {"target": f"{OEM}.{n}"} for n in ("ConfigureCDInstance", "EnableRMedia")
        }
        reset = {"target": f"{SYSTEM}/Actions/Reset", "ResetType@Redfish.AllowableValues": RESETS}
        pages = [
            resource("/redfish/v1", RedfishVersion="1.11.0", Systems=link("/redfish/v1/Systems")),
            resource("/redfish/v1/Systems", Members=[link(SYSTEM)]),
            resource(
                SYSTEM,
                PowerState=self.power,
                Boot={"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None"},
                Actions={"#ComputerSystem.Reset": reset},
                Links={"ManagedBy": [link(MANAGER)]},
            ),
            resource(
                MANAGER,
                VirtualMedia=link(f"{MANAGER}/VirtualMedia"),
                Actions={"Oem": {} if "no_media" in self.faults else actions},
            ),
            resource(f"{MANAGER}/VirtualMedia", Members=[link(DRIVE)] if has_drive else []),
        ]
        if "settings_advertised" in self.faults:  # and missing until it is written
            pages[2]["@Redfish.Settings"] = {"SettingsObject": link(f"{SYSTEM}/SD")}
        else:
            pages.append(resource(f"{SYSTEM}/SD"))
        if has_drive:
            targets = {
                f"#VirtualMedia.{n}Media": {"target": f"{DRIVE}/Actions/{n}"} for n in ("Insert", "Eject")
            }
            state = {"Inserted": self._attached_seconds() > 0, "Image": self.media and self.media["Image"]}
            pages.append(resource(DRIVE, MediaTypes=["CD"], Actions=targets, **state))
        page = next((each for each in pages if each["@odata.id"] == path), None)
        require(page, 404, "Base.1.12.ResourceMissingAtURI")
        return 200, page

    def patch(self, path, body, etag):
        require(etag, 428, "Ami.1.0.PreconditionHeaderMissing")
        require(etag in ("*", f'"{self.etag}"'), 412, "Ami.1.0.PreconditionFailed")  # never in its weak form
        require(path == f"{SYSTEM}/SD", 400, "Ami.1.0.OperationSupportedInFutureStateURI", f"Use {SYSTEM}/SD")
        is_quiet = self.power == "Off" and time.monotonic() > self.off_at + SETTLE_SECONDS + 2 * DELAY_SECONDS
        require(is_quiet, 503, "Ami.1.0.ServiceTemporarilyUnavailableDueToHostBooting")
        self.boot, self.etag = self.boot | body["Boot"], self.etag + 1
        return 204, None

    def post(self, path, body):
        require(body is not None, 415, "Ami.1.0.UnsupportedMediaType")
        if path == f"{OEM}.EnableRMedia" and body == {"RMediaState": "Enable"}:
            self.remote_media = True
        elif path == f"{OEM}.ConfigureCDInstance" and body == {"CDInstance": 1} and self.remote_media:
            self.drive_at = time.monotonic() + DELAY_SECONDS
        elif path == f"{DRIVE}/Actions/Insert":
            self._insert(body)
        elif path == f"{DRIVE}/Actions/Eject" and self.media:
            require("stuck_cd" not in self.faults, 500, "Base.1.12.InternalError")
            self.media = self.inserted_at = None
        elif path == f"{SYSTEM}/Actions/Reset" and body["ResetType"] in RESETS:
            self._reset(body["ResetType"])
        else:
            raise RefusalError(400, "Base.1.12.ActionNotSupported")
        return 202, None

    def _insert(self, body):
        self.offers.append(body)
        require(not self.media, 400, "Ami.1.0.MediaAlreadyInserted")
        require(not {"Inserted", "WriteProtected"} & set(body), 400, "Base.1.12.PropertyUnknown")
        require(
            {"TransferProtocolType", "UserName", "Password"} <= set(body), 400, "Base.1.12.PropertyMissing"
        )
        takes_it = body["TransferProtocolType"] == "HTTPS" and "nfs_only" not in self.faults
        require(takes_it, 400, "Base.1.12.PropertyValueNotInList", f"Not in the list: {body} from {PASSWORD}")
        url = urlsplit(body["Image"])
        require(url.port == (None if self.media_port == 443 else self.media_port), 400, "Ami.1.0.InvalidPort")
        require(re.fullmatch(r"/\w+\.iso", url.path), 400, "Ami.1.0.InvalidImageName")
        self.media = body
        self.inserted_at = None if "cannot_open" in self.faults else time.monotonic() + DELAY_SECONDS

    def _attached_seconds(self):
        return time.monotonic() - self.inserted_at if self.inserted_at else 0

    def _reset(self, kind):
        if kind == "On":
            require(self.power == "Off", 400, "Ami.1.0.AlreadyOn")
            once = {
                f"BootSourceOverride{k}": v
                for k, v in {"Enabled": "Once", "Target": "Cd", "Mode": "UEFI"}.items()
            }
            from_cd = self.boot == once and self._attached_seconds() > self.settle_seconds
            self.power, self.boot = "On", {}
            threading.Timer(DELAY_SECONDS, self._boot_cd if from_cd else self.machine.boot_disk).start()
        elif kind == "ForceOff" or self.machine.is_up:  # with no system, nothing hears the button
            self.power, self.off_at, self.machine.is_up = "Off", time.monotonic(), False

    def _boot_cd(self):
        while self.hiccups and self.media:
            time.sleep(DELAY_SECONDS)
        try:
            if self.machine.boot_image(write(self.machine.folder / "read.iso", self._read_image())):
                self.power = "Off"
        except (OSError, TypeError, http.client.HTTPException):
            self.machine.console += "The CD has gone."
        except Exception as error:
            self.errors.append(error)

    def _read_image(self):
        """In ranges, and only from a server whose certificate names its address."""
        media, content, size = self.media, b"", 1
        url = urlsplit(media["Image"])
        address = url.hostname, url.port or 443
        context = ssl.create_default_context(cadata=ssl.get_server_certificate(address))
        login = base64.b64encode(f"{media['UserName']}:{media['Password']}".encode()).decode()
        with closing(http.client.HTTPSConnection(*address, context=context)) as connection:
            while len(content) < size:
                wanted = f"bytes={len(content)}-{len(content) + RANGE_BYTES - 1}"
                connection.request(
                    "GET", url.path, headers={"Authorization": f"Basic {login}", "Range": wanted}
                )
                response = connection.getresponse()
                assert response.status == 206
                size = int(response.headers["Content-Range"].rpartition("/")[2])
                content += response.read()
        return content


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        bmc, path = self.server.bmc, self.path.rstrip("/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        bmc.logins.append(login)
        hiccup = bmc.hiccups.pop(0) if bmc.hiccups and bmc.power == "On" else None
        if hiccup == "garbled":
            os.write(self.connection.fileno(), b"no record of TLS")
            return
        try:
            require(hiccup != "denied", 401, "Security.AccessDenied")
            require(
                path == "/redfish/v1" or login == f"admin:{PASSWORD}".encode(), 401, "Security.AccessDenied"
            )
            if self.command == "GET":
                status, page = bmc.get(path)
            else:
                bmc.writes.append((path, body))
                etag = self.headers.get("If-Match")
                status, page = bmc.post(path, body) if self.command == "POST" else bmc.patch(path, body, etag)
        except RefusalError as refusal:
            status, page = refusal.answer
        content = json.dumps(page).encode() if page else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'W/"{bmc.etag}"')
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = handle_any  # noqa: N815

    def log_message(self, *_):
        pass
