"""Links, routes, the firewall, names and the clock

These rules send no packet, and so no DNS query. They judge from the configuration, the kernel's tables and its log,
and from what listens.

`triage explain` reads `ip addr` and `ip link` (also with `-s`, `-br` or `-j`), /proc/net/dev, /proc/net/bonding, `dig`,
`ping`, `timedatectl`, `chronyc tracking`, `chronyc sources` and `ntpq -p`.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

_CABLING = "Check the cable, the optic and the switch port, and that both ends agree on speed and duplex."
_BOUNCE = "Do not bounce the interface that you came in on."
_LOCK_OUT = "Make one change at a time, with a timed rollback: a wrong route can lock you out."
_RESOLVERS = (
    "Do not put a public resolver in place of one that knows internal names, or lock the file with `chattr +i`."
)

NET_LINK_DOWN = Rule(
    "net.link_down",
    Impact.SERVICE_DOWN,
    fires_when="An interface that holds an address is switched off.",
    title="The interface {subject} is down",
    meaning="It holds {addresses}, but has been switched off.",
    advice="Bring {subject} up, unless it is off on purpose.",
    avoid=_BOUNCE,
    fix="Bring it up.",
    notes="Wireless interfaces and those of containers, virtual machines and tunnels may idle, and are not judged.",
)
NET_NO_CARRIER = Rule(
    "net.no_carrier",
    Impact.SERVICE_DOWN,
    fires_when="An interface that holds an address, or a member of a bond, has no carrier.",
    title="The interface {subject} has no carrier",
    advice=_CABLING,
    avoid=_BOUNCE,
    category=Category.HARDWARE,
)
NET_LINK_ERRORS = Rule(
    "net.link_errors",
    Impact.DEGRADED,
    fires_when="In one direction there are 100 errors or more, and on more than 1% of the packets.",
    title="The interface {subject} has errors on more than 1% of its packets",
    advice=_CABLING,
    avoid=_BOUNCE,
    category=Category.HARDWARE,
)
NET_MTU = Rule(
    "net.mtu",
    Impact.DEGRADED,
    fires_when="An interface that holds an address has an MTU under 1200.",
    title="The interface {subject} has an MTU of only {mtu}",
    meaning="Ethernet uses 1500. Small requests work, while large packets are split or stall.",
    advice="Set it to what the network uses, as in `ip link set {subject} mtu 1500`, and in its configuration.",
    avoid=_BOUNCE,
)
NET_LINK_FLAPPING = Rule(
    "net.link_flapping",
    Impact.DEGRADED,
    fires_when="The kernel log shows that a link went down three times, other than for a suspend.",
    title="The link on {subject} keeps going down",
    meaning="Traffic stalls each time.",
    advice=_CABLING,
    avoid=_BOUNCE,
    category=Category.HARDWARE,
)
NET_BOND_MEMBER_LOST = Rule(
    "net.bond_member_lost",
    Impact.REDUNDANCY_LOST,
    fires_when="A pasted kernel log shows that a member of a bond went down, and not that it came back.",
    title="The bond has lost its link on {subject}",
    meaning="Traffic depends on the links that remain.",
    advice=_CABLING,
    avoid="Do not restart the bond that you came in on.",
    category=Category.HARDWARE,
)
NET_CARD_HUNG = Rule(
    "net.card_hung",
    Impact.SERVICE_DOWN,
    fires_when="The kernel log shows that a network card stopped sending.",
    title="The network card {subject} stopped sending",
    meaning="The driver has to reset it, and traffic stops meanwhile.",
    advice="Update its driver and firmware; if it goes on, try without offloads, or replace the card.",
    avoid="Do not unload the driver of the interface that you came in on.",
    category=Category.HARDWARE,
)
NET_NO_DEFAULT_ROUTE = Rule(
    "net.no_default_route",
    Impact.SERVICE_DOWN,
    fires_when="No table has a default route, although a gateway is configured, or a pasted `ping` finds no route. "
    "It is routine if no gateway is configured and only the symptom misses one.",
    title="There is no default route",
    meaning="Only the local networks can be reached.",
    advice="Add the route through this network's gateway, or renew the DHCP lease.",
    avoid=_LOCK_OUT,
    fix="Add the route, if the configuration names one gateway and an interface is on its network.",
)
NET_GATEWAY_SILENT = Rule(
    "net.gateway_silent",
    Impact.SERVICE_DOWN,
    fires_when="The kernel has given up on reaching the only default gateway.",
    title="The default gateway {subject} does not answer",
    meaning="It does not reply to ARP or neighbour discovery, so nothing beyond the local network can be reached.",
    advice="Check that {subject} is the right address, and that the router is up and on this VLAN.",
    avoid=_LOCK_OUT,
    category=Category.NEEDS_HUMAN,
)
NET_PACKET_LOSS = Rule(
    "net.packet_loss",
    Impact.DEGRADED,
    fires_when="A pasted `ping` lost more than 1% of its packets. It is urgent if it lost them all.",
    title="{percent:g}% of the pings are lost, or filtered",
    advice="Run Triage against that machine to follow it to its cause.",
    avoid="Do not flush the firewall.",
)
NET_CONNTRACK_FULL = Rule(
    "net.conntrack_full",
    Impact.SERVICE_DOWN,
    fires_when="The connection tracking table is 95% full, or the kernel log shows that it dropped packets. "
    "It is routine from 80%.",
    title="The conntrack table is short of room",
    meaning="When it is full, the kernel drops the packets of new connections.",
    advice="Raise net.netfilter.nf_conntrack_max, keep it in /etc/sysctl.d, and find what opens so many connections.",
    avoid="Do not run `conntrack -F` or flush the firewall; that breaks the connections that work.",
    fix="Double the table until the next boot.",
)
NET_NEIGHBOURS_FULL = Rule(
    "net.neighbours_full",
    Impact.SERVICE_DOWN,
    fires_when="The kernel log shows that the neighbour table overflowed.",
    title="The neighbour table ({subject}) is full",
    meaning="Hosts that do not fit in it cannot be reached.",
    advice="Raise net.ipv4.neigh.default.gc_thresh2 and gc_thresh3 (or their IPv6 twins) to fit the network.",
)
NET_SOCKET_MEMORY = Rule(
    "net.socket_memory",
    Impact.SERVICE_DOWN,
    fires_when="The kernel log shows that TCP ran out of memory, or has too many orphaned sockets.",
    title="{subject} has run out of memory for sockets",
    meaning="Connections stall or are reset.",
    advice="Use `ss -tmp` to find the process that does not read or close its sockets.",
    avoid="Do not raise tcp_mem without finding the leak.",
)
NET_SYN_QUEUE_FULL = Rule(
    "net.syn_queue_full",
    Impact.DEGRADED,
    fires_when="The kernel log shows that a listener's queue overflowed.",
    title="Connections to port {subject} arrived faster than they were accepted",
    meaning="That is a burst, a slow server or a flood.",
    advice="See who connects; if the load is real, raise the server's backlog and net.core.somaxconn.",
    avoid="Do not turn SYN cookies off.",
)
FIREWALL_BLOCKED = Rule(
    "firewall.blocked",
    Impact.SERVICE_DOWN,
    fires_when="Nobody can reach a TCP port on which something listens, every web port is shut, "
    "or the symptom names a port that is shut or its program.",
    title="The firewall blocks port {subject}, on which {program} listens",
    meaning="New connections {sides} are stopped.",
    advice="If port {subject} should be open, allow it there and in the saved rules.",
    avoid="Do not flush the rules: under a drop policy that locks you out, and otherwise it opens everything.",
    fix="Delete a rule that is about this port alone, or else add an exception; also in the saved rules.",
    notes="The rules of nftables and iptables are judged for IPv4. A port counts as shut only if it certainly is: "
    "a test that Triage does not know may let the packet in. A database's port is never opened to the outside, and "
    "the rules of ufw and firewalld are left to those tools. With more than 20 ports shut, "
    "only those that the symptom names get a fix.",
)
DNS_RESOLVER = Rule(
    "dns.resolver",
    Impact.SERVICE_DOWN,
    fires_when="/etc/resolv.conf is a dead link or names no usable server, or a pasted look-up failed. "
    "It is routine if a pasted answer says that the name does not exist.",
    title="Names cannot be resolved",
    meaning="Whatever is reached by name fails.",
    avoid=_RESOLVERS,
    fix="Start the resolver, correct the line, or use a server from a copy of the file or on the machine itself; "
    "never a public one. A resolver that is disabled stays off.",
)
DNS_NSSWITCH = Rule(
    "dns.nsswitch",
    Impact.SERVICE_DOWN,
    fires_when="The `hosts` line of /etc/nsswitch.conf lacks or misspells `files` or `dns`, or stops before `dns`.",
    title="Names cannot be resolved",
    meaning="Whatever is reached by name fails.",
    avoid=_RESOLVERS,
    fix="Correct the line.",
)
DNS_HOSTS = Rule(
    "dns.hosts",
    Impact.SERVICE_DOWN,
    fires_when="In /etc/hosts, the line for localhost or for a name in the symptom is wrong or gone. "
    "It is routine if the machine's own name is gone, and nothing else answers for it.",
    title="{subject} does not resolve as it should",
    meaning="/etc/hosts is asked before DNS.",
    avoid=_RESOLVERS,
    fix="Correct the line. One that is gone is put back only if no name server could answer in its place.",
    notes="While a name server could answer, a line that is gone counts only if the symptom speaks of look-ups. "
    "Up to 20 names in the symptom are looked at.",
)
CLOCK_UNSYNCHRONISED = Rule(
    "clock.unsynchronised",
    Impact.DEGRADED,
    fires_when="The clock is not synchronised, or is over 50 ms out, ten minutes or more after the boot.",
    title="The clock is not synchronised",
    meaning="A drifting clock breaks certificates, logins by ticket or token, replication and the order of logs.",
    advice="Run exactly one NTP client, check that its servers answer on UDP port 123, and let it slew the clock.",
    avoid="Do not step the time under a running database.",
    fix="Turn the NTP client on, if one is installed and off.",
    notes="A container has its host's clock, so there it is not judged.",
)
