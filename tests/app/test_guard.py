import http.client
import sqlite3
import sys
from contextlib import closing

import httpx
import pytest
from running_app import RunningApp

from textimate.app.project import Project
from textimate.app.server import Server
from textimate.core.errors import TextimateError

DESIGN = {
    "text": "answer",
    "codebook": [{"name": "complaint", "labels": "yes,no"}],
    "wave": {"n": 4, "coders": ["Ann"]},
}
OWNERS = (
    "/",
    "/api/project",
    "/api/files",
    "/api/files/1",
    "/api/runs",
    "/api/codings",
    "/api/codings/1/table",
)


def new_coding(app):
    return app.api("POST", "codings", DESIGN | {"file": app.api("POST", "example")["id"]})


def test_nothing_is_served_without_the_token(app):
    for path in (*OWNERS, "/code", "/api/desk"):
        assert app.http.get(path).status_code == 403
        assert app.ask("GET", path, token="wröng").status_code == 403
    assert app.http.get("/static/%2e%2e/guard.py").status_code == 404
    assert app.ask("GET", "/").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(app, headers):
    assert app.ask("POST", "/api/example", headers=headers).status_code == 403


def test_a_coders_link_allows_only_coding_until_it_is_replaced(app):
    coding = new_coding(app)
    (coder,) = coding["coders"]
    assert app.ask("GET", "/code", token=coder["token"]).status_code == 200
    for path in OWNERS:
        assert app.ask("GET", path, token=coder["token"]).status_code == 403
    assert app.ask("DELETE", f"/api/codings/{coding['id']}", token=coder["token"]).status_code == 403
    app.api("POST", f"codings/{coding['id']}/coders/{coder['id']}/link")
    assert app.ask("GET", "/api/desk", token=coder["token"]).status_code == 403


def test_a_shared_address_serves_coders_and_never_the_owner(needs, tmp_path):
    needs(sys.platform == "linux", "a second loopback address, which Linux has")
    app = RunningApp(tmp_path, "--share=127.0.0.2")
    try:
        token = new_coding(app)["coders"][0]["token"]
        with httpx.Client(base_url=f"http://127.0.0.2:{app.port}", trust_env=False, timeout=None) as shared:
            assert shared.get("/api/desk", params={"token": token}).json()["texts"] == 4
            for host in ("127.0.0.1", "127.0.0.2"):
                claim = {"Host": f"{host}:{app.port}"}
                assert shared.get("/api/files", params={"token": app.token}, headers=claim).status_code == 403
    finally:
        app.stop()


def test_it_listens_on_this_computer_alone_unless_asked(tmp_path):
    (listener,) = Server(tmp_path, port=0)._sockets
    with listener:
        assert listener.getsockname()[0] == "127.0.0.1"
        with pytest.raises(TextimateError, match="Cannot listen"):
            Server(tmp_path, port=listener.getsockname()[1])


def test_an_upload_over_the_limit_is_refused_before_it_is_sent(app):
    with closing(http.client.HTTPConnection("127.0.0.1", int(app.port))) as connection:
        connection.request(
            "POST", f"/api/files?name=a.csv&token={app.token}", headers={"Content-Length": "500000001"}
        )
        response = connection.getresponse()
        assert (response.status, b"500 MB" in response.read()) == (413, True)
    assert app.ask("POST", "/api/files", content=iter([b"a\n"]), name="a.csv").status_code == 411


def test_a_files_name_never_becomes_a_path(app):
    file = app.upload("../../outside.csv", b"text\nhello there\n")
    assert (file["name"], file["preview"]["rows"]) == ("../../outside.csv", 1)
    assert not list(app.folder.parent.rglob("*outside*"))
    assert ".csv" in app.problem("POST", "files", content=b"x", name="a.csv/../program.exe")


def test_a_project_of_a_newer_version_is_left_alone(tmp_path):
    Project(tmp_path)
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(TextimateError, match="newer"):
        Project(tmp_path)
