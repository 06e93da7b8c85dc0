"""A web service with a slow search and two leaks, and clients that keep it busy."""
import contextlib
import http.client
import itertools
import shutil
import threading

from . import compilers
from .recording import started, wait_until

FOLDER = compilers.WORKLOADS / "service"
EXTENSIONS = ("ImportQualifiedPost OverloadedStrings DeriveAnyClass DeriveGeneric DerivingStrategies RecordWildCards "
              "BangPatterns FlexibleContexts")


def build(ghc):
    """A folder with `shop`, and a copy of it that is `stripped`."""
    def make(folder):
        ghc.install("libghc-aeson-dev", "libghc-warp-dev")
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        ghc.run("ghc", "-v0", "-O", "-threaded", ghc.name_flags[-1], *(f"-X{name}" for name in EXTENSIONS.split()),
                "Main.hs", "-o", "shop", cwd=folder)
        ghc.run("strip", "shop", "-o", "stripped", cwd=folder)
    return compilers.cached(("service", ghc.series), sorted(FOLDER.rglob("*.hs")), make)


@contextlib.contextmanager
def loaded(command, paths, least_answers, clients=1):
    """The service's process, once it has given that many answers. Their statuses are its `answers`."""
    answers, done = [], threading.Event()

    def ask(port):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for path in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(paths)):
            connection.request("GET", path)
            with connection.getresponse() as response:
                answers.append(response.read() and response.status)

    with started(command) as process:
        process.answers, port = answers, int(process.stdout.readline())
        threads = [threading.Thread(target=ask, args=[port]) for _ in range(clients)]
        for thread in threads:
            thread.start()
        try:
            while len(answers) < least_answers:
                wait_until(lambda seen=len(answers): len(answers) > seen)
            yield process
        finally:
            done.set()
            for thread in threads:
                thread.join()
