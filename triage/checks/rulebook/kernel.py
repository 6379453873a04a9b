"""The kernel log

These rules read `dmesg`, or the journal where that is closed or empty. The same log also fires rules for
[drives](drives.md), [arrays](arrays.md), [filesystems](disks.md), [the board](board.md) and [the network](network.md).
The lines that each rule knows are listed, with examples, in `triage/checks/signs`. None of them proposes a fix.

A sweep reads the log by its tail: the last 1,500 lines, without those of firewalls, auditing and containers' links. If
the log is longer, it adds all lines of level `err` and above. An earlier warning is not seen.

In a sweep, an event drops to routine as it ages, and is then left out. Most count in full for an hour and are kept for
a day at most. Failed I/O and an oops count in full for a week, and a medium error for a month. Uncorrected memory
errors, damaged filesystems and a file server that has not come back count until the next boot, mount or answer.

In a paste, every line counts as current. It may come from `dmesg` with any kind of stamp or none, from syslog, or from
the journal, also as JSON.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

MEMORY_OOM_KILL = Rule(
    "memory.oom_kill",
    Impact.SERVICE_DOWN,
    fires_when="A process was killed for lack of memory, the machine's or its cgroup's.",
    title="The kernel killed {subject} for lack of memory",
    meaning="The victim is the largest process, which is not always the one that grew.",
    advice="Find what grew, and cap or fix it, or fit the limit to the work; then start the victim again.",
    avoid="Making the process unkillable, or removing every limit.",
)
MEMORY_ALLOCATION_FAILED = Rule(
    "memory.allocation_failed",
    Impact.DEGRADED,
    fires_when="A page allocation failed.",
    title="The kernel could not find memory for {subject}",
    meaning="Free memory was too low or too fragmented for a request that could not wait.",
    advice="If it recurs, lower the memory load or raise vm.min_free_kbytes a little.",
    avoid="Dropping caches on a timer.",
)
KERNEL_HUNG_TASK = Rule(
    "kernel.hung_task",
    Impact.SERVICE_DOWN,
    fires_when="A task was blocked for minutes.",
    title="{subject} has been stuck in the kernel for minutes",
    meaning="A task in that state cannot be killed; it goes on only when what it waits for answers.",
    advice="Follow its stack in the kernel log to the disk, the NFS server or the lock, and mend that.",
    avoid="Setting hung_task_timeout_secs to 0, which only hides the message.",
    category=Category.NEEDS_HUMAN,
)
KERNEL_LOCKUP = Rule(
    "kernel.lockup",
    Impact.SERVICE_DOWN,
    fires_when="There was a soft or hard lockup, or an RCU stall.",
    title="A processor locked up in {subject}",
    meaning="Nothing else ran on it meanwhile. In a virtual machine, a paused or starved guest looks the same.",
    advice="Keep the trace. On a guest, ask about the host; otherwise change the kernel or the driver that it names.",
    avoid="Turning the watchdog off.",
    category=Category.NEEDS_HUMAN,
)
KERNEL_OOPS = Rule(
    "kernel.oops",
    Impact.FAILURE_IMMINENT,
    fires_when="There was an oops, a BUG or a panic.",
    title="The kernel has crashed in part",
    meaning="After an oops it may hold locks or bad state until the next boot.",
    advice="Keep the trace, and plan a reboot into another kernel or driver. If traces vary, test the memory.",
    avoid="Unloading a module that is in use.",
    category=Category.NEEDS_HUMAN,
)
KERNEL_WARNING = Rule(
    "kernel.warning",
    Impact.DEGRADED,
    fires_when="There was a WARNING with a trace.",
    title="The kernel met something unexpected in {subject}",
    meaning="It printed a trace and carried on.",
    advice="Keep the trace, and look for a kernel or driver update if it recurs.",
    category=Category.NEEDS_HUMAN,
)
KERNEL_SEGFAULTS = Rule(
    "kernel.segfaults",
    Impact.DEGRADED,
    fires_when="One program crashed three times.",
    title="{subject} keeps crashing",
    meaning="One program crashing at one place has a bug or a bad library; many different ones point at the memory.",
    advice="Look at `coredumpctl list` and at what was last upgraded.",
    avoid="Restarting it in a tighter loop.",
    category=Category.NEEDS_HUMAN,
)
KERNEL_FILE_TABLE_FULL = Rule(
    "kernel.file_table_full",
    Impact.SERVICE_DOWN,
    fires_when="`file-max` was reached.",
    title="The machine ran out of file handles",
    meaning="No ordinary process could open a file or a socket.",
    advice="Find the process that holds the most descriptors, restart it, and fix its leak.",
    avoid="Making the limit unlimited for everyone.",
)
KERNEL_FORK_REJECTED = Rule(
    "kernel.fork_rejected",
    Impact.SERVICE_DOWN,
    fires_when="A cgroup reached its limit on tasks.",
    title="{subject} has reached its limit on tasks",
    meaning="It can start no more processes or threads.",
    advice="Restart the parent that leaks them, or raise TasksMax if the load is real.",
    avoid="killall, or removing the limit.",
)
KERNEL_OTHER_ERRORS = Rule(
    "kernel.other_errors",
    Impact.DEGRADED,
    fires_when="A pasted log has lines that sound like errors, and no other rule fires.",
    title="The kernel log has errors that no rule knows, from {sources}",
    meaning="They may be harmless or grave: the rules cannot tell.",
    advice="Look the quoted lines up, see whether they recur, and check the part that they name.",
    avoid="Taking this level for a verdict on how serious they are.",
    category=Category.NEEDS_HUMAN,
    notes="A kernel log is clean when no rule fires and no line sounds like an error. Known noise is passed over: "
    "untidy firmware, missing features, empty drives and mistyped passwords. In the first 90 seconds of a boot, only "
    "grave words and the storage drivers count. The level is no verdict: such a line may be harmless, or grave. A "
    "fault that is reported in mild words can still pass unnoticed. Where a journal also holds other programs' errors, "
    "it is reported as not recognised.",
)
NFS_NOT_RESPONDING = Rule(
    "nfs.not_responding",
    Impact.SERVICE_DOWN,
    fires_when="An NFS or SMB server stopped answering, and has not come back.",
    title="The file server {subject} is not responding",
    meaning="Everything that touches its mounts waits until it answers.",
    advice="Restore the server or the route to it; the mounts then recover by themselves.",
    avoid="Switching the mount to `soft`, which turns waits into lost writes.",
    category=Category.NEEDS_HUMAN,
)
FS_CORRUPT = Rule(
    "fs.corrupt",
    Impact.DATA_AT_RISK,
    fires_when="A filesystem such as ext4, XFS, btrfs or F2FS reports damage.",
    title="The filesystem on {name} is damaged",
    meaning="Further writes can spread the damage.",
    advice="Back it up, rule out the drive and the memory, then unmount it and repair it offline.",
    avoid="fsck while it is mounted, `xfs_repair -L` or `btrfs check --repair`.",
    category=Category.NEEDS_HUMAN,
)
FS_MOUNT_FAILED = Rule(
    "fs.mount_failed",
    Impact.SERVICE_DOWN,
    fires_when="A pasted log shows that ext4, XFS or btrfs could not be mounted.",
    title="The filesystem on {name} could not be mounted",
    meaning="It may be damaged, lack a device, or have been given an option that this kernel does not know.",
    advice="Read the lines before this one. Image the device before any repair.",
    avoid="Formatting it, `xfs_repair -L` or `btrfs check --repair`.",
    category=Category.NEEDS_HUMAN,
)
FS_NEEDS_CHECK = Rule(
    "fs.needs_check",
    Impact.DEGRADED,
    fires_when="ext4 has had errors since its last fsck.",
    title="The filesystem on {name} has had errors since its last check",
    meaning="Whatever was damaged then has not been repaired.",
    advice="Back it up, and plan an offline fsck.",
    avoid="fsck while it is mounted.",
    category=Category.NEEDS_HUMAN,
)
