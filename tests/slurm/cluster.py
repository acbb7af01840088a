"""A Slurm cluster of two nodes on loopback, with a config, key, spool and ports of its own."""

import contextlib
import ipaddress
import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"

# The ranks meet at the first node's name, so that must be an address.
NODES = ("127.0.0.1", "second")

# The nodes claim more than the machine has, and their GPUs are only names. Nothing needs cgroups or systemd.
CONFIG = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PropagateResourceLimits=NONE
MessageTimeout=60
BatchStartTimeout=120
KillWait=120
KillOnBadExit=1
MinJobAge=3600
FirstJobId={first_job}
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=DEFAULT CPUs=6 Gres=gpu:2
NodeName={nodes[0]} NodeAddr={address} Port={ports[1]}
NodeName={nodes[1]} NodeAddr={address} Port={ports[2]}
PartitionName=DEFAULT Nodes=ALL
PartitionName=requeue Default=YES
PartitionName=requeue-grace GraceTime=15
PartitionName=cancel PreemptMode=CANCEL
PartitionName=cancel-grace PreemptMode=CANCEL GraceTime=15
PartitionName=urgent PriorityTier=2 PreemptMode=OFF
"""


def own_address():
    """Where Slurm listens when told not to listen everywhere."""
    with contextlib.suppress(OSError):
        return socket.gethostbyname(socket.gethostname())
    return "0.0.0.0"


def why_no_cluster():
    for program in ("munged", "mungekey", "slurmctld", "slurmd", "sbatch"):
        if not shutil.which(program, path=PATH):
            return f"there is no {program}; install slurm-wlm and munge"
    if os.geteuid() != 0:
        return "slurmd needs root"
    if not ipaddress.ip_address(own_address()).is_loopback:
        return "this machine's name does not resolve to loopback, so Slurm would listen on the network"
    return ""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((own_address(), 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"nothing came of {seconds} s of waiting"
        time.sleep(0.25)
    return value


class Cluster:
    def __init__(self):
        # A socket's path must be short, and munged wants all to be able to reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.daemons = []
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH_", "SRUN_"))
        }
        self.env.update(SLURM_CONF=str(self.folder / "slurm.conf"), PATH=PATH)

    def start(self):
        folder = self.folder
        facts = {"host": socket.gethostname().split(".")[0], "address": own_address(), "ports": free_ports(3)}
        # The ranks' port follows from the job's number, and other clusters run beside this one.
        facts["first_job"] = random.randrange(1, 1_000_000)
        user = pwd.getpwuid(os.geteuid()).pw_name
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, user=user, nodes=NODES, **facts))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1] Flags=nvidia_gpu_env\n")
        (folder / "gpu0").symlink_to("/dev/null")
        (folder / "gpu1").symlink_to("/dev/zero")
        self.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.spawn("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        self.wait_until((folder / "munge.socket").exists)
        self.spawn("slurmctld", "-D")
        for node in NODES:
            self.spawn("slurmd", "-D", "-N", node)
        self.wait_until(lambda: self.run("sinfo", "--noheader", "--format=%T").split() == ["idle"])

    def stop(self):
        try:
            if len(self.daemons) > 1 and all(daemon.poll() is None for daemon in self.daemons):
                self.end_all_jobs()
        finally:
            for daemon in reversed(self.daemons):
                daemon.kill()
                daemon.wait()
            shutil.rmtree(self.folder, ignore_errors=True)

    def end_all_jobs(self):
        """A step outlives its slurmd."""
        if jobs := self.run("squeue", "--noheader", "--format=%A").split():
            for flags in (["--full", "--signal=KILL"], []):
                subprocess.run(["scancel", "--quiet", *flags, *jobs], env=self.env, check=False)
        self.wait_until(lambda: not self.run("squeue", "--noheader"))

    def last_logs(self):
        return self.run("tail", "--lines=30", *sorted(self.folder.glob("slurm*.log")))

    def spawn(self, *words):
        """The daemon ends if this process is killed. It outlasts a Ctrl-C, since it must end the jobs."""
        with (self.folder / "daemons.log").open("a") as log:
            command = ["setpriv", "--pdeathsig=KILL", *words]
            self.daemons.append(
                subprocess.Popen(
                    command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            )

    def wait_until(self, condition):
        def check():
            for daemon in self.daemons:
                assert daemon.poll() is None, (self.folder / "daemons.log").read_text()
            return condition()

        return wait_until(check)

    def run(self, *words, status=0):
        """Gives all that it printed."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(list(map(str, words)), env=self.env, text=True, timeout=300, check=False, **pipes)
        assert done.returncode == status, done.stdout
        return done.stdout
