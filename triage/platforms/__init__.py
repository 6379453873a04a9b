"""The kinds of machine. Each owns its gate, its sweep, its part of the prompt, and what it knows of changes."""

from triage.core.models import PlatformName
from triage.core.state import State
from triage.platforms.linux import Linux, MountedLinux, RelayedLinux
from triage.remediation.platform import Allowances, Platform


def platform_named(name: PlatformName, allowances: Allowances) -> Platform:
    return _kind(name)(allowances)


def notice_for(state: State) -> str:
    """What a person must be told first of this session's platform, as far as that is known yet."""
    name = state.identity.platform if state.identity else state.created.target.only_platform
    return _kind(name).notice if name else ""


def _kind(name: PlatformName) -> type[Platform]:
    match name:
        case "linux":
            return Linux
        case "mounted linux":
            return MountedLinux
        case "relayed linux":
            return RelayedLinux
        case "bmc":
            from triage.platforms.bmc import Bmc

            return Bmc
        case "windows":
            from triage.platforms.windows import Windows

            return Windows
