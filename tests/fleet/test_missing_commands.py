"""Some hosted servers have fewer commands than Redis has."""

from tests.workers.executor.desks import Desk


def without(command, start_node, project):
    node = start_node({"include": project.write("server.conf", f'rename-command {command} ""')})
    project.env["HORTUS_REDIS_URL"] = f"redis://{node.address}"


def test_a_server_without_wait_is_refused_by_that_name(project, start_node):
    without("WAIT", start_node, project)
    assert "it has no command WAIT" in Desk(project).start().wait(2).stderr


def test_a_server_without_info_runs_once_tools_with_a_warning(project, start_node):
    without("INFO", start_node, project)
    desk = Desk(project)
    assert "does not answer INFO" in desk.start().wait(0).stderr
    assert len(desk.calls()) == 1
