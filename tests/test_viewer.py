"""The server of `gi-bake view`, and its page."""

import http.client
import json
import os
import shutil
import socket
import threading

import numpy as np
import pytest
from PIL import Image
from support.programs import require
from support.proof import proof

from gi_addon.errors import BakeError, InputError
from gi_addon.viewer.process import Viewer
from gi_addon.viewer.server import Server, serve
from harness.three import chromium, opened


@pytest.fixture
def folder(registered, tmp_path):
    return shutil.copytree(proof("sky").folder, tmp_path / "bake é")


@pytest.fixture
def server(folder):
    with Server(folder) as started:
        threading.Thread(target=started.serve_forever, args=(0.05,)).start()
        yield started
        started.shutdown()


def get(url, address, **headers):
    connection = http.client.HTTPConnection(url.split("/")[2])
    connection.request("GET", address, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_serves_the_export_on_loopback_and_nothing_else(server, folder):
    (folder / "notes.txt").write_text("mine")
    (folder.parent / "beside.txt").write_text("mine")
    before = sorted(folder.rglob("*"))
    assert server.server_address[0] == "127.0.0.1"
    for address in ("/", "/three.min.js", "/bake/gi-baker.js", "/bake/scene.glb?again"):
        assert get(server.url, address)[0] == 200
    outside = ("/bake/../beside.txt", "/bake/%2e%2e/beside.txt", f"/bake/{folder.parent}/beside.txt", "/../server.py")
    for address in (*outside, "/bake/notes.txt", "/bake/"):
        assert get(server.url, address)[0] == 404
    assert get(server.url, "/bake/scene.glb", Host="elsewhere.invalid")[0] == 403
    assert sorted(folder.rglob("*")) == before


def test_a_reload_shows_a_new_bake_or_says_what_is_wrong(server, folder):
    def names():
        return {entry["name"] for entry in json.loads(get(server.url, "/bake/lighting.json")[1])["instances"]}

    assert names() == {"Floor"}
    shutil.copytree(proof("room").folder, folder, dirs_exist_ok=True)
    assert "Block" in names()
    (folder / "scene.glb").write_bytes(b"broken")
    os.utime(folder / "manifest.json")
    status, reason = get(server.url, "/bake/lighting.json")
    assert status == 409 and b"damaged" in reason


def test_bad_input(server, folder, tmp_path):
    with pytest.raises(InputError, match="holds no bake"):
        serve(tmp_path, 0, False)
    for port in (server.server_port, 70_000):
        with pytest.raises(InputError, match=f"port {port}"):
            serve(folder, port, False)


def test_a_tab_that_closes_is_no_error(server, capsys):
    ours, theirs = socket.socketpair()
    theirs.sendall(b"GET /missing HTTP/1.0\r\nHost: localhost\r\n\r\n")
    theirs.close()
    server.process_request_thread(ours, ("127.0.0.1", 0))
    assert capsys.readouterr().err == ""


def test_the_process_of_the_button(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    viewer = Viewer(folder)
    assert get(viewer.url, "/bake/lighting.json")[0] == 200
    viewer.close()
    assert not viewer.running
    with pytest.raises(BakeError, match="日本語 holds no bake"):
        Viewer(tmp_path / "日本語")


@pytest.mark.slow
def test_the_page(registered, tmp_path):
    require("chromium")
    with chromium() as browser, opened(browser, proof("room").folder, bare=False) as page:

        def shot():
            page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            page.screenshot(path=tmp_path / "page.png", clip={"x": 280, "y": 0, "width": 360, "height": 400})
            return np.array(Image.open(tmp_path / "page.png"), float)

        def places():
            return page.evaluate("viewer.then(({ ball, camera }) => [[...ball.position], [...camera.position]])")

        def drag(start, end):
            page.mouse.move(*start)
            page.mouse.down()
            page.mouse.move(*end)
            page.mouse.up()

        page.evaluate("""viewer.then(({ ball, camera, controls, draw }) => {
            ball.position.set(0, 0, 1);
            camera.position.set(0, 0.4, 1.9);
            controls.target.copy(ball.position);
            controls.update();
        })""")
        ball, camera = places()
        drag((320, 200), (400, 200))
        assert places()[0][0] > 0.1 and places()[0][1] == pytest.approx(ball[1]) and places()[1] == camera
        ball = places()[0]
        drag((600, 380), (595, 380))
        assert places()[0] == ball and places()[1] != camera

        before = shot()
        for change in (
            lambda: page.select_option("[name=source]", "hemisphere"),
            lambda: page.check("[name=lightOnly]"),
            lambda: page.fill("[name=fog]", "0.8"),
        ):
            change()
            assert np.abs(before - (before := shot())).mean() > 0.5
        page.select_option("[name=layer]", "sh")
        page.wait_for_function("viewer.then(({ bake }) => bake.layer === 'sh')")
        fetched = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
        assert all(name.startswith(page.url) for name in fetched) and any("sh_x" in name for name in fetched)
