import json
import socketserver
import threading

import pytest

from plugins.modules import node_state
from rackwright.provision.state import NodeState, parse_state, were_seen
from rackwright.provision.summary import reboot_obstacle

BARE = dict.fromkeys(
    (
        *("packages", "signing_keys", "driver_banner", "running_kernel_module", "next_kernel_module"),
        *("gpus", "containers", "qualified_as", "share", "binding"),
    ),
    "",
) | {
    "os_release": 'NAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n',
    "architecture": "x86_64",
    "python": "3.12",
    "package_architecture": "amd64",
    "boot_id": "b007",
    "apt_sources": [],
    "running_kernel": "6.8.0-90-generic",
    "next_kernel": "6.8.0-90-generic",
    "secure_boot": False,
    "gpu_processes": [],
    "in_service": False,
    "fatal_event": None,
    "agent_runs": False,
    "gated_units": [],
    "is_root": True,
    "pins": {},
    "own_files": {},
    **dict.fromkeys(("dpkg_interrupted", "reboot_required", "has_extras", "upgrade_unfinished"), False),
    "host_name": "node01",
    "slurm_jobs": [],
    **dict.fromkeys(("release", "drained_for", "docker_version")),
    **{name: [] for name in ("users", "groups", "images", "timed_out")},
}
OURS = 'aaa111\t/rackwright-model-0\ttrue\trunc [{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=all"]}] []'


def state(**raw):
    return parse_state(BARE | raw)


def test_a_bare_node():
    bare = state()
    assert (bare.platform, bare.loaded_driver, bare.gpus, bare.qualified_as) == (
        "ubuntu-24.04",
        None,
        [],
        None,
    )


@pytest.mark.parametrize(
    ("banner", "version"),
    [
        ("NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  590.48.01  Release Build", "590.48.01"),
        ("NVRM version: NVIDIA UNIX x86_64 Kernel Module  595.84  Tue Jun  2\nGCC version: 13.3.0", "595.84"),
    ],
)
def test_both_modules_banners_are_read(banner, version):
    assert state(driver_banner=banner).loaded_driver == version


def test_only_whole_packages_count_as_installed():
    parsed = state(packages="ii \twhole\t1\nhi \theld\t2\niF \tbroken\t3\nrc \tremoved\t4\n")
    assert {name: each.held for name, each in parsed.packages.items()} == {"whole": False, "held": True}
    assert parsed.missing_packages(["whole", "held=2", "held=3", "broken"]) == ["held=3", "broken"]
    assert parsed.unfinished_packages == ["broken"]


def test_a_package_that_must_be_reinstalled_is_not_whole():
    parsed = state(packages="iiR\tdamaged\t1\n")
    assert (parsed.missing_packages(["damaged"]), parsed.unfinished_packages) == (["damaged"], ["damaged"])


def test_the_state_comes_back_whole_from_the_roles():
    parsed = state(packages="ii \twhole\t1\nhi \theld\t2\n")
    back = NodeState.from_roles(parsed.for_roles())
    assert back == parsed
    assert back.unheld_packages(["whole", "held", "absent"]) == ["whole"]


def test_gpus_come_in_bus_order_past_a_lost_card_and_an_unreadable_limit():
    table = (
        "00000000:C1:00.0, GPU-b, RTX 4090, [N/A], Disabled, 590.48.01\n"
        "Unable to determine the device handle for GPU1: Unknown Error\n"
        "00000000:01:00.0, GPU-a, RTX 4090, 450.00, Enabled, 590.48.01\n"
    )
    gpus = state(gpus=table).gpus
    assert [(gpu.uuid, gpu.limit_watts, gpu.persistent) for gpu in gpus] == [
        ("GPU-a", 450, True),
        ("GPU-b", None, False),
    ]


def test_our_own_containers_are_not_someone_elses_work():
    processes = [
        {
            "pid": pid,
            "name": "python3",
            "owner": "root",
            "cgroup": f"0::/system.slice/docker-{container}.scope",
        }
        for pid, container in ((1, "aaa111"), (2, "bbb222"))
    ]
    parsed = state(containers=f"{OURS}\nbbb222\t/notebook\t\trunc null []\n", gpu_processes=processes)
    assert [process.pid for process in parsed.foreign_processes] == [2]
    assert parsed.foreign_containers == ["notebook"]


def test_a_damaged_record_of_a_pass_is_no_pass():
    assert state(qualified_as='{"format": 1, "dri').qualified_as is None


@pytest.mark.parametrize(
    ("devices", "in_use"),
    [("runc null []", False), ('runc [{"Capabilities":[["gpu"]]}] []', True), ("nvidia null []", True)],
)
def test_an_idle_container_that_was_given_gpus_uses_them(devices, in_use):
    assert state(containers=f"{OURS}\nbbb222\t/notebook\t\t{devices}\n").gpus_in_use == in_use


def test_a_foreign_architectures_package_is_a_package_of_its_own():
    listing = "hi \tlibcuda1:amd64\t1\nii \tlibcuda1:i386\t1\nii \tdkms:all\t1\n"
    assert list(state(packages=listing).packages) == ["libcuda1", "libcuda1:i386", "dkms"]


def test_the_machine_that_runs_ansible_is_not_rebooted():
    assert "would end" in reboot_obstacle(parse_state(BARE, "b007"), "node01", True, True)
    assert reboot_obstacle(parse_state(BARE, "other"), "node01", True, True) == ""


def test_the_agents_share_tells_of_a_stop():
    share = '{"epoch": 1, "version": 2, "limits_watts": [329, 329], "stop": "maintenance"}'
    stopped = state(share=share, agent_runs=True)
    assert (stopped.share_watts, stopped.stopped_for) == ([329, 329], "maintenance")
    assert state(share=share).share_watts is None
    assert state(share="{").stopped_for is None


def test_a_lost_card_keeps_its_number():
    rows = [f"00000000:0{bus}:00.0, GPU-{bus}, RTX, 450.00, Enabled, 590.48.01" for bus in (1, 3)]
    complaint = "Unable to determine the device handle for GPU1: 0000:02:00.0: Unknown Error"
    binding = '{"bus_ids": ["0000:01:00.0", "0000:02:00.0", "0000:03:00.0"]}'
    node = state(gpus="\n".join([rows[0], complaint, rows[1]]), binding=binding)
    assert node.gpu_error == complaint
    assert [gpu and gpu.uuid for gpu in node.numbered_gpus(3, [])] == ["GPU-1", None, "GPU-3"]
    assert [gpu.uuid for gpu in node.enabled_gpus(3, [2])] == ["GPU-1"]


def test_each_card_is_asked_alone_where_one_lost_card_spoils_the_whole_answer(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\n"
        'case $3 in --id=[02]) echo "00000000:0${3#*=}:00.0, GPU-${3#*=}, RTX, 450, Enabled, 590.48.01" ;;\n'
        "*) echo Unable to determine the device handle for GPU1: Unknown Error; exit 15 ;; esac\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    node = state(gpus=node_state.gpu_table(node_state.Programs(60)))
    assert [gpu.uuid for gpu in node.gpus] == ["GPU-0", "GPU-2"]
    assert "GPU1: Unknown Error" in node.gpu_error


def test_a_program_that_hangs_is_given_up_and_named():
    programs = node_state.Programs(0.05)
    assert programs.ask("sleep", "60") == (False, "")
    assert programs.timed_out == {"sleep"}


@pytest.mark.parametrize(
    ("host_config", "in_use"),
    [
        ({"Runtime": "runc", "DeviceRequests": None, "Devices": []}, False),
        ({"Runtime": "runc", "DeviceRequests": [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=0"]}]}, True),
    ],
)
def test_dockers_own_description_of_a_container_is_read_without_its_secrets(host_config, in_use):
    config = {"Labels": None, "Env": ["TOKEN=secret"]}
    line = node_state.container_line(
        {"Id": "b2", "Name": "/lab", "Config": config, "HostConfig": host_config}
    )
    assert "secret" not in line
    assert (state(containers=line).foreign_containers, state(containers=line).gpus_in_use) == (
        ["lab"],
        in_use,
    )


def test_the_agents_answer_and_its_units_are_read():
    answer = (
        '{"format": 1, "limits_watts": {"0000:01:00.0": 400.0}, "granted_watts": {"0000:01:00.0": 400}}\n'
    )
    units = {"a.service": ["active\n", "enabled\n"], "b.service": ["inactive\n", "not-found\n"]}
    parsed = state(agent_answer=answer, units=units)
    assert parsed.agent_answer.granted_watts == {"0000:01:00.0": 400}
    assert {name: (each.state, each.enablement) for name, each in parsed.units.items()} == {
        "a.service": ("active", "enabled"),
        "b.service": ("inactive", ""),
    }
    assert state(agent_answer="").agent_answer is None


def answer(status, body):
    return f"HTTP/1.0 {status} Reason\r\n\r\n{json.dumps(body)}"


LISTED = {
    "/containers/json": answer(200, [{"Id": "a1"}, {"Id": "b2"}]),
    "/containers/a1/json": answer(200, {"Id": "a1", "Name": "/lab", "Config": {}, "HostConfig": {}}),
}
UNKNOWN = "unknown (Docker does not answer)"


@pytest.fixture
def docker_socket(tmp_path, monkeypatch):
    """Where a Docker that systemd calls active would listen."""
    (tmp_path / "systemctl").write_text("#!/bin/sh\n")
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.setattr(node_state, "DOCKER_SOCKET", "docker.sock")
    return "docker.sock"


@pytest.mark.parametrize(
    ("answers", "foreign"),
    [
        ({"/containers/json": answer(200, [])}, []),
        ({}, [UNKNOWN]),
        ({"/containers/json": answer(500, {"message": "no"})}, [UNKNOWN]),
        ({"/containers/json": answer(404, {"message": "no"})}, [UNKNOWN]),
        ({"/containers/json": answer(200, [])[:-1]}, [UNKNOWN]),
        (LISTED | {"/containers/b2/json": answer(404, {"message": "No such container"})}, ["lab"]),
        (LISTED | {"/containers/b2/json": answer(500, {"message": "no"})}, ["lab", UNKNOWN]),
        (LISTED, ["lab", UNKNOWN]),
    ],
)
def test_containers_that_cannot_be_read_count_as_someones(docker_socket, answers, foreign):
    class Docker(socketserver.BaseRequestHandler):
        def handle(self):
            route = self.request.recv(1024).decode().split()[1]
            self.request.sendall(answers.get(route, "").encode())

    with socketserver.UnixStreamServer(docker_socket, Docker) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            node = state(**node_state.docker(node_state.Programs(60)))
        finally:
            server.shutdown()
    assert (node.foreign_containers, node.containers_without_gpus) == (foreign, foreign)
    assert not node.gpus_in_use


def test_a_docker_that_hangs_or_has_no_socket_may_have_containers(docker_socket):
    assert node_state.container_lines(node_state.Programs(60)) == [node_state.UNKNOWN_CONTAINER]
    with socketserver.UnixStreamServer(docker_socket, socketserver.BaseRequestHandler):  # never accepts
        assert node_state.container_lines(node_state.Programs(0.05)) == [node_state.UNKNOWN_CONTAINER]


@pytest.mark.parametrize(
    ("script", "timeout_seconds", "foreign"), [("exit 3", 60, []), ("exec /bin/sleep 60", 0.05, [UNKNOWN])]
)
def test_docker_is_stopped_only_if_systemd_says_so(docker_socket, tmp_path, script, timeout_seconds, foreign):
    (tmp_path / "systemctl").write_text(f"#!/bin/sh\n{script}\n")
    assert state(**node_state.docker(node_state.Programs(timeout_seconds))).foreign_containers == foreign


@pytest.mark.parametrize(
    "by_hand",
    [lambda file: file.write_text("zoë\r\n"), lambda file: file.chmod(0o4644), lambda file: file.unlink()],
    ids=["edited", "permissions", "deleted"],
)
def test_a_file_counts_as_seen_only_until_it_is_changed(tmp_path, by_hand):
    files = [{"path": str(tmp_path / name), "content": "zoë\n"} for name in ("ours-a", "ours-b")]
    for name in ("ours-a", "ours-b"):
        (tmp_path / name).write_text("zoë\n")
        (tmp_path / name).chmod(0o644)
    (tmp_path / "ours-folder").mkdir()
    assert were_seen(files, node_state.fingerprints(tmp_path, ["ours-*"]))
    by_hand(tmp_path / "ours-b")
    assert not were_seen(files, node_state.fingerprints(tmp_path, ["ours-*"]))


@pytest.mark.parametrize(("bus_ids", "bound"), [(["a"], ["a"]), ("a", []), (None, []), ([1], []), ({}, [])])
def test_a_damaged_binding_binds_nothing(bus_ids, bound):
    assert (
        parse_state(BARE | {"binding": json.dumps({"format": 1, "bus_ids": bus_ids})}).bound_bus_ids == bound
    )
