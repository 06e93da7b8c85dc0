"""A shell in a private tmux server, for tests of what a terminal shows."""
import os
import re
import shlex
import time

from .product import run


class Tmux:
    def __init__(self, socket, columns=120, lines=30):
        self.socket = socket
        self("-u", "-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", lines,
             "env", "PS1=prompt> ", "HISTFILE=", "bash", "--norc", "--noprofile")
        self.wait_for("prompt>")

    def __call__(self, *arguments):
        environment = {**os.environ, "LANG": "C.UTF-8"}
        # A socket's path is limited to about 100 bytes.
        return run(["tmux", "-S", os.path.relpath(self.socket), *arguments], env=environment).stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("kill-server")

    def press(self, *keys):
        self("send-keys", *keys)

    def type(self, *command, then=""):
        self("send-keys", "-l", shlex.join(map(str, command)) + then + "\n")

    def screen(self):
        return self("capture-pane", "-p")

    def property(self, name):
        return self("display-message", "-p", f"#{{{name}}}").strip()

    def wait_for(self, wanted, seconds=60):
        """Waits for a pattern to be on the screen, or for a function of the screen to be true, and gives the screen.

        A screen arrives in several writes, so it counts only once it has stood still.
        """
        deadline, screen = time.monotonic() + seconds, self.screen()
        while True:
            time.sleep(0.2)
            earlier, screen = screen, self.screen()
            if screen == earlier and (wanted(screen) if callable(wanted) else re.search(wanted, screen, re.MULTILINE)):
                return screen
            assert time.monotonic() < deadline, f"the screen never showed {wanted}:\n{screen}"
