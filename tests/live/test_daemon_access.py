"""Who gets profiles from the daemon's server."""
import re
from pathlib import Path

import pytest

from support.daemon import as_service, daemon
from support.product import run

PROFILES = ("/flamegraph", "/debug/pprof/profile?since=1m", "/debug/pprof/allocs")
ROOT_USER, DAEMONS_USER, OTHER_USER = 0, 65534, 65533


def status_for(user, url, *flags):
    return int(run(["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "curl", "-q", "-s", "--noproxy",
                    "*", "-o", "/dev/null", "-w", "%{http_code}", *flags, url]).stdout)


@pytest.mark.parametrize("address", ["127.0.0.1", pytest.param("[::1]", marks=pytest.mark.full)])
def test_profiles_are_for_root_the_daemons_user_and_holders_of_its_token(address):
    with daemon("nothing", "--listen", f"{address}:0", prefix=as_service()) as running:
        url = running.url.replace("127.0.0.1", address)
        assert [status_for(OTHER_USER, url + path) for path in PROFILES] == [401] * 3
        assert [status_for(OTHER_USER, url + path) for path in ("/metrics", "/healthz")] == [200] * 2
        url += PROFILES[1]
        assert (status_for(ROOT_USER, url), status_for(DAEMONS_USER, url)) == (200, 200)
        assert status_for(ROOT_USER, url, "-H", "X-Forwarded-For: 192.0.2.1") == 401
        token = Path("store/access-token").read_text().strip()
        assert re.fullmatch("[0-9a-f]{32}", token) and not Path("store/access-token").stat().st_mode & 0o077
        assert status_for(OTHER_USER, url, "-H", f"Authorization: Bearer {token}") == 200
        assert status_for(OTHER_USER, url, "--anyauth", "-u", f"anyone:{token}") == 200
        for wrong in ("", token[:-1], token * 2):
            assert status_for(OTHER_USER, url, "-u", f"{token}:{wrong}") == 401
    assert token not in running.log.read_text()


def test_the_token_lasts_until_others_could_read_it():
    path, tokens = Path("store/access-token"), []
    for mode in (0o600, 0o644, 0o600):
        with daemon("nothing"):
            tokens.append(path.read_text())
        path.chmod(mode)
    assert tokens[0] == tokens[1] != tokens[2]


@pytest.mark.parametrize("token", ["sesame", "sesame" * 1300], ids=["short", "long"])
def test_a_token_file_is_required_of_everyone(token):
    Path("token").write_bytes(f"\ufeff{token}\r\n\r\n".encode())
    with daemon("nothing", "--token-file", "token") as running:
        for wrong in (None, token[:-1], token + "sesame", token[:4096] + "..."):
            running.get("/healthz", 401, headers={"Authorization": f"Bearer {wrong}"} if wrong else {})
        running.get("/flamegraph", 401)
        running.get("/healthz", headers={"Authorization": f"Bearer {token}"})
        assert status_for(OTHER_USER, running.url + "/healthz", "-u", f":{token}") == 200


@pytest.mark.full
def test_a_browser_signs_in(driver):
    """A browser sends the password of an address only once the server has asked for one. The page has no samples."""
    Path("token").write_text("sesame\n")
    driver.set_page_load_timeout(60)
    with daemon("nothing", "--token-file", "token") as running:
        driver.get(running.url.replace("//", "//me:sesame@") + "/healthz")
        driver.get(running.url + "/flamegraph")
        assert driver.execute_script("return performance.getEntriesByType('navigation')[0].responseStatus") == 200
        assert driver.execute_script("return document.scripts.length") > 0
