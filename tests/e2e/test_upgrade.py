"""An approval can wait for hours. The stage may be deployed again meanwhile."""

from skymarshal.airline.sample import sample_report
from skymarshal.checkpoint.audit import verify_thread
from skymarshal_infra import bundling
from tests.support.stack import eventually, settled


def test_a_waiting_approval_survives_a_deploy_and_is_applied_by_the_new_code(
    on_stack, desk, day, tmp_path, monkeypatch
):
    on_stack.put({"id": "upgraded", **sample_report(day.date)})
    assert settled(desk, "upgraded").status == "awaiting_approval"

    files, name = bundling._library_files(), "skymarshal_lambdas/logs.py"
    (tmp_path / "logs.py").write_text(files[name].read_text() + "\nlogger.info('the new release is running')\n")
    monkeypatch.setattr(bundling, "_library_files", lambda: files | {name: tmp_path / "logs.py"})
    on_stack.deploy()

    desk.runner.approve("upgraded", approver="duty-manager")
    assert settled(desk, "upgraded").status == "completed"
    assert verify_thread(desk.services.saver, "upgraded").ok
    eventually(lambda: "the new release is running" in on_stack.logs())
