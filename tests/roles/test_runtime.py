"""Which of the kit's code a host gets, and what restarts when it changes."""

import subprocess
import sys
import sysconfig

import pytest

from sendless import roles
from sendless.converge.resources import File
from sendless.roles import services
from sendless.roles.service import Program
from sendless.site import layout
from sendless.ssh.bundle import ROOT, import_closure, modules_in
from tests.roles.targets import target_with_every_service, target_with_no_extras

GATES = {"sendless-gate@assistant.service", "sendless-gate@sales.service"}
LANES = {f"sendless-lane@team-{kind}.service" for kind in ("read", "draft", "organize")}
RENDERER = {"sendless-renderer.service"}
SEND = {"sendless-lane@team-send.service"}


def code(target):
    files = (x for x in roles.describe(target) if isinstance(x, File) and x.path.startswith(layout.LIB))
    return {file.path.removeprefix(f"{layout.LIB}/sendless/"): file for file in files}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return code(target_with_every_service(tmp_path_factory.mktemp("site")))


def test_of_the_operators_commands_only_the_pause_is_installed(everything):
    installed = {path for path in everything if path.startswith(("host/root/apply", "host/root/backup"))}
    needed = ("__init__", "pause_agent", "rotation_log", "step", "stop_agent", "system")
    assert installed == {f"host/root/apply/{name}.py" for name in needed}


@pytest.mark.parametrize("folder", ["host/send/", "host/review/", "host/notifier/", "host/agent/"])
def test_a_service_that_the_site_does_not_use_is_not_installed(everything, tmp_path, folder):
    assert [path for path in everything if path.startswith(folder)]
    assert not [path for path in code(target_with_no_extras(tmp_path)) if path.startswith(folder)]


@pytest.mark.parametrize(
    ("path", "units"),
    [
        ("host/gate/main.py", GATES),
        ("host/gate/tools/organizing.py", GATES),
        ("host/renderer/html/render.py", RENDERER),
        ("host/renderer/fingerprint.py", RENDERER),
        ("host/renderer/client.py", RENDERER | GATES | SEND),
        ("host/lane/server.py", LANES | SEND),
        ("host/send/runner.py", SEND),
        ("host/review/main.py", set()),
        ("host/root/confine.py", set()),
        ("host/egress/server.py", {"sendless-egress@assistant.service"}),
    ],
)
def test_a_module_restarts_only_the_services_that_import_it(everything, path, units):
    assert set(everything[path].restarts) == units


def test_a_new_version_number_alone_restarts_nothing(everything):
    assert everything["__init__.py"].content == ""


@pytest.mark.parametrize("missing", [None, "host/common/wire.py"])
def test_every_installed_module_imports_with_only_the_installed_files(everything, tmp_path, missing):
    for path, file in everything.items():
        if path != missing:
            (tmp_path / "sendless" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sendless" / path).write_text(file.content)
    modules = [f"sendless.{path[:-3].replace('/', '.')}" for path in everything if "__init__" not in path]
    program = f"import sys; sys.path += sys.argv[1:]; import {', '.join(modules)}"
    command = [sys.executable, "-ISB", "-c", program, tmp_path, sysconfig.get_path("purelib")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0) == (missing is None), done.stderr


def test_no_lane_and_nothing_of_roots_needs_libraries(tmp_path):
    declared = services.on(target_with_every_service(tmp_path))
    programs = {x for each in declared for x in (each.program, *each.commands) if isinstance(x, Program)}

    def imports_alone(module):
        program = f"import sys; sys.path += sys.argv[1:]; import {', '.join(import_closure(module))}"
        return (
            subprocess.run([sys.executable, "-ISB", "-c", program, ROOT], capture_output=True).returncode == 0
        )

    with_libraries = {"egress", "gate", "renderer", "review", "turn"}
    assert {x.name for x in programs if not imports_alone(x.module)} == with_libraries
    assert {x.name for x in programs if x.uses_wheels} == with_libraries
    root = "sendless.host.root"
    for module in (f"{root}.confine", f"{root}.audit.main", *modules_in(f"{root}.apply")):
        assert imports_alone(module), module
