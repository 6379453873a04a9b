"""Processor, processes and limits

These rules read the process table and the kernel's counters. A process that looks stuck is watched for a second before
it is reported. In a container, the load and the pressure are the host's, and are not judged. No rule restarts, stops or
renices a database, or any other program that is known to hold state.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

_DO_NOT_KILL = "Do not kill whatever tops `top`: it may be doing needed work."

CPU_RUNAWAY = Rule(
    "cpu.runaway",
    Impact.DEGRADED,
    fires_when="A process runs for a second without growing or touching a disk, and pauses five times at most.",
    fix="Stop a unit that is only a shell loop with no file or socket open. Otherwise, give it the lowest priority.",
    notes="A process with a low priority is in nobody's way, and is left alone. So is a command that a person or a "
    "cron job started within ten minutes, unless the load is high or the symptom points at the processor.",
    title="{who} is spinning on the CPU{in_how_many}",
    meaning="While it was watched it hardly paused, and never grew or touched a disk: it is in a loop, or in a long "
    "computation.",
    advice="Ask what {name} should be doing. Stop it if it is stuck; renice a batch job.",
    avoid=_DO_NOT_KILL,
)
CPU_LOAD = Rule(
    "cpu.load",
    Impact.DEGRADED,
    fires_when="The load is over `load_per_core` (2) for each core, both now and over 15 minutes.",
    notes="The finding names the busiest processes. A pasted load is judged against 12 cores, unless the paste says "
    "how many there are, as that of `uptime; nproc` does, or `top` shows that none is idle. Pasted `vmstat` counts "
    "with over 24 tasks queued and no idle time, and /proc/pressure/cpu when tasks wait 60% of the time.",
    title="{measure}",
    meaning="Tasks queue for a processor or a disk, so everything is slow.",
    advice="Find the unit that makes the work (`systemd-cgtop`), and slow or stop it, or add capacity.",
    avoid=_DO_NOT_KILL,
)
CPU_STEAL = Rule(
    "cpu.steal",
    Impact.DEGRADED,
    category=Category.NEEDS_HUMAN,
    fires_when="The hypervisor withholds over 10% of the processor's time.",
    notes="A sweep measures this when the load is high, or the symptom points at the processor.",
    title="The hypervisor withholds {percent:.0f}% of this machine's processor time",
    meaning="Its host is overbooked, or its CPU credits are spent. Nothing on this machine is at fault.",
    advice="Ask the provider, move the machine, or choose a size with dedicated processors.",
    avoid=_DO_NOT_KILL,
)
IO_SATURATED = Rule(
    "io.saturated",
    Impact.DEGRADED,
    fires_when="All tasks, or the processors, wait for storage 30% of the time.",
    notes="In pasted `iostat -x`, a device counts when it is at least half busy and a request takes over 100 ms.",
    title="Storage cannot keep up",
    meaning="Whatever reads or writes there is slow.",
    advice="Find the heavy user with `pidstat -d 1`, and throttle it. If there is none, check the device.",
    avoid="Do not turn off barriers or fsync.",
)
PROCESS_ZOMBIES = Rule(
    "process.zombies",
    Impact.DEGRADED,
    fires_when="One parent has 20 zombies.",
    fix="Restart the parent's service.",
    title="{parent} has left {count:,} zombie processes",
    meaning="It does not collect its children when they end. Each keeps a PID, until no process can be started.",
    advice="Restart the parent, which clears them, and have it mended to wait for its children.",
    avoid="Killing a zombie does nothing. Do not use killall.",
)
PROCESS_BLOCKED = Rule(
    "process.blocked",
    Impact.DEGRADED,
    category=Category.NEEDS_HUMAN,
    fires_when="A process stays in state D for a second. It is urgent when five do.",
    notes="A paste shows only one moment, so there it takes five.",
    title="{who} stuck in uninterruptible sleep (state D)",
    meaning="That is a wait for a disk, a share or a kernel lock which does not answer.",
    advice="Read /proc/PID/stack and the kernel log to see what is waited for, and restore that.",
    avoid="kill -9 will not end them, and each retry adds one more.",
)
PROCESS_STOPPED = Rule(
    "process.stopped",
    Impact.SERVICE_DOWN,
    fires_when="A service's process is suspended. A job that a person suspended with Ctrl-Z does not count.",
    fix="Send it SIGCONT.",
    title="{who} is suspended by a stop signal (SIGSTOP, state T)",
    meaning="systemd still calls {subject} active, but it does no work until it is continued.",
    advice="Unless someone is debugging it, send it SIGCONT.",
    avoid="Do not kill -9 it: what it has in hand would be lost.",
)
LIMIT_PIDS = Rule(
    "limit.pids",
    Impact.DEGRADED,
    fires_when="80% of all PIDs are in use, which is urgent at 90%. It is also urgent when a unit has 90% of its "
    "`TasksMax` and was refused a fork.",
    title="{usage}",
    advice="Find what leaks them with `ps -eo nlwp,pid,unit --sort -nlwp | head`, and restart that.",
    avoid="Do not use killall, or lift the limit for everyone.",
)
LIMIT_FILES = Rule(
    "limit.files",
    Impact.DEGRADED,
    fires_when="70% of the system's file handles are in use, which is urgent at 90%. It is also urgent when a process "
    "has 90% of its descriptors open.",
    fix="Raise a `LimitNOFILE` that is below 8192, or restart a service that opens one file again and again.",
    title="{usage}",
    advice="Restart the program that leaks them. If they are all needed, raise fs.file-max.",
    avoid="Do not make the limit unlimited for everyone.",
)
LIMIT_INOTIFY = Rule(
    "limit.inotify",
    Impact.DEGRADED,
    fires_when="A user has 95% of the inotify watches allowed. They are counted only when the symptom suggests it.",
    fix="Raise `fs.inotify.max_user_watches`.",
    title="{subject} has {used:,} of {limit:,} inotify watches, most of them in {who}",
    meaning="A further watch fails with `No space left on device`, however empty the disk is.",
    advice="Raise fs.inotify.max_user_watches, or have it watch less.",
    avoid="Deleting files will not help.",
)
