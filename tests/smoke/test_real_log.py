"""`explain` on what the embedded server logs."""

from pathlib import Path

import pytest
from server_logs import BROKEN, rules_named
from support import command, ensemble


@pytest.mark.parametrize("form", ["default", "ISO8601"])
def test_every_cause_is_found_once(model, running_server, capfd, form):
    for name, (sections, _) in BROKEN.items():
        model(sections, name=name)
    model(ensemble("bare"), "==> 1/", name="waits")
    with running_server(Path("models").absolute(), "--exit-on-error=false", "--log-verbose=1", f"--log-format={form}"):
        log = "".join(capfd.readouterr())
    result = command("explain", "-", input=log)
    assert sorted(rules_named(result.stdout)) == sorted(rule for _, rule in BROKEN.values())
    assert (result.returncode, "6 of 6 errors; 6 found in the files" in result.stdout) == (0, True)
