import re
import subprocess

import pytest

from apps.core.configuration import SystemdSettings, TlsSettings
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import certificates, parts, programs
from apps.stack.supervision.systemd import Systemd
from tests.installation import free_ports, needs_root
from tests.production import stand_in
from tests.production.tls import CONSOLE_HOST, SITE_HOST, Certificate
from tests.programs import need


@pytest.fixture(scope="module")
def rendered(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploy")
    before = stack.home.config
    https, http = free_ports(2)
    options = [*Certificate.make(folder / "tls").options, "--port", https, "--http-port", http]
    stack.run("deploy", "render", folder / "out", *options)
    assert stack.home.config == before
    return folder / "out"


def settings_for(certificate, **changes):
    files = {"certificate": certificate.file, "key": certificate.key}
    return TlsSettings(**{"site_host": SITE_HOST, "console_host": CONSOLE_HOST} | files | changes)


@needs_root
def test_each_service_has_a_unit_with_its_own_user(rendered, stack):
    users = {
        unit.stem: re.findall(r"^User=(.*)", unit.read_text(), re.M)
        for unit in rendered.glob("*.service")
    }
    assert users == {f"bulkhead-{s.name}": [s.account.user] for s in parts.all_services(stack.home)}
    assert users["bulkhead-system"] == ["bulkhead_system"]


@needs_root
def test_systemd_finds_no_fault_in_the_units(rendered):
    command = [need("systemd"), "verify", *rendered.glob("*.service")]
    result = subprocess.run(command, capture_output=True, text=True)
    # It only warns of a line that it does not understand.
    complaints = [line for line in result.stderr.splitlines() if "bulkhead" in line]
    assert (result.returncode, complaints) == (0, [])


@needs_root
@pytest.mark.parametrize(("name", "most"), {"site": 20, "console": 25, "maintenance": 40}.items())
def test_systemd_rates_the_units_as_hardened(rendered, name, most):
    unit = rendered / f"bulkhead-{name}.service"
    command = [need("systemd"), "security", "--offline=yes", f"--threshold={most}", unit]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@needs_root
def test_nginx_accepts_the_configuration_with_every_part(rendered):
    text = (rendered / "nginx.conf").read_text()
    assert "location /-/downloads/" in text
    assert re.findall(r"server_name (.*);", text) == [CONSOLE_HOST, SITE_HOST]
    # As root, nginx would give the running installation's folders to this user.
    user = "user bulkhead_nginx;"
    command = [programs.find("nginx"), "-t", "-g", user, "-c", rendered / "nginx.conf"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_missing_choices_are_named(stack):
    message = stack.refusal("deploy", "apply", "--site-host", SITE_HOST)
    assert "Add --console-host, --certificate, --key." in message


def test_only_systemd_can_give_nginx_a_low_port(stack, tmp_path):
    options = [*Certificate.make(tmp_path).options, "--no-systemd"]
    assert "only systemd can give it port 443" in stack.refusal("deploy", "render", "x", *options)


def test_a_local_installation_fails_the_deployment_checks(stack):
    assert "bulkhead.W001" in stack.attempt("check", "--deploy").stderr


@needs_root
def test_another_installations_unit_is_not_overwritten(stack, tmp_path, monkeypatch):
    stand_in.install(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    theirs = tmp_path / "units" / "bulkhead-site.service"
    theirs.write_text('Environment="BULKHEAD_HOME=/srv/other"\n')
    with pytest.raises(Refusal, match="is not this installation's"):
        Systemd(stack.home, SystemdSettings(folder=theirs.parent)).update()
    assert list(theirs.parent.iterdir()) == [theirs]


def test_a_certificate_must_cover_both_names(tmp_path):
    certificates.check(settings_for(Certificate.make(tmp_path, ["*.bulkhead.localhost"])))
    with pytest.raises(Refusal, match=f"is for {SITE_HOST}, and not for {CONSOLE_HOST}"):
        certificates.check(settings_for(Certificate.make(tmp_path, [SITE_HOST])))


def test_a_key_must_be_the_certificates(tmp_path):
    one, other = Certificate.make(tmp_path / "one"), Certificate.make(tmp_path / "other")
    with pytest.raises(Refusal, match="are not a certificate and its key"):
        certificates.check(settings_for(one, key=other.key))


def test_an_expired_certificate_is_reported(tmp_path):
    home, tls = Home(tmp_path), settings_for(Certificate.make(tmp_path, days=-1))
    home = home.configured(home.config.model_copy(update={"tls": tls}))
    [check] = certificates.TlsPart().checks(home)
    assert not check.ok
    assert "expired on" in check.detail


@pytest.mark.parametrize("host", [SITE_HOST.upper(), "a.example; return 200", "a.example\n", ""])
def test_the_console_needs_a_proper_name_of_its_own(tmp_path, host):
    with pytest.raises(ValueError, match="host"):
        settings_for(Certificate.make(tmp_path), console_host=host)
