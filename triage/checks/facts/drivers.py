"""Which hardware drivers are loaded. Running a driver's tool to find out could load it."""

from triage.checks.engine import Reading, read

_PATHS = (
    "/dev/ipmi0 /sys/module/zfs /sys/module/dm_thin_pool /sys/module/megaraid_sas /sys/module/hpsa /sys/module/smartpqi"
)


def loaded_drivers() -> Reading[frozenset[str]]:
    """The last part of each of the paths that exists."""
    listing = yield from read(f"ls -d {_PATHS}")
    return frozenset(path.rpartition("/")[2] for path in listing.seen.split())
