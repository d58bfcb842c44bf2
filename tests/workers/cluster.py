"""A scheduler and workers on loopback, each a real `teamgate worker` with a HOME of its own."""

import os
import socket
import subprocess

from tests.support.project import SANDBOXED, TEAMGATE, wait_for


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tls://127.0.0.1:{probe.getsockname()[1]}"


class Machine:
    def __init__(self, home, *args, env=None):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "MACHINE": home.name, **(env or {})}
        with (home / "output").open("w") as output:
            self.process = subprocess.Popen(
                [TEAMGATE, "worker", *args], env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return (self.home / "output").read_text()

    def wait_until_it_says(self, text, times=1):
        wait_for(lambda: self.output.count(text) >= times or self.process.poll() is not None)
        assert self.output.count(text) >= times, self.output

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    """Gates can write to `signals`, and find their worker's name in $MACHINE."""

    def __init__(self, root):
        self.root, self.address, self.machines = root, free_address(), {}
        self.keys, self.signals = root / "keys", root / "signals"
        self.signals.mkdir(parents=True)
        self.table = {"scheduler": self.address, "keys": str(self.keys)}

    def start(self, name, *options, env=None):
        common = ("--keys", str(self.keys), "--write", str(self.signals), "--env", "MACHINE")
        unboxed = () if SANDBOXED else ("--no-sandbox",)
        self.machines[name] = Machine(self.root / name, self.address, *common, *unboxed, *options, env=env)
        return self.machines[name]

    def start_scheduler(self):
        self.start("scheduler", "--scheduler", "--slots", "0").wait_until_it_says("is up")

    def start_workers(self, *names):
        for machine in [self.start(name) for name in names]:
            machine.wait_until_it_says("Joined")

    def close(self):
        for machine in self.machines.values():
            machine.kill()

    def holding(self):
        """A gate that stays at work, and holds a lock for as long as any process of it lives."""
        return f"flock {self.signals}/lock sh -c 'touch {self.signals}/on-$MACHINE; exec sleep 100'"

    def holder(self):
        """Waits until a `holding` gate is at work, and names its worker."""
        signal = wait_for(lambda: next(self.signals.glob("on-*"), None))
        signal.unlink()
        return signal.name.removeprefix("on-")

    def is_held(self):
        return subprocess.run(["flock", "--nonblock", self.signals / "lock", "true"]).returncode != 0
