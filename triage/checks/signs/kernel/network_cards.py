"""What the kernel says when a network card or its link is in trouble."""

from triage.checks.rulebook.network import NET_BOND_MEMBER_LOST, NET_CARD_HUNG, NET_LINK_FLAPPING
from triage.checks.signs.sign import Sign

SIGNS = (
    Sign(
        NET_LINK_FLAPPING,
        (r"\b((?:eth|en[ospx]|em|ib|p\d+p)\w+)\b.{0,30}\b[Ll]ink (?:is )?(?:Down|down|DOWN)\b",),
        example="e1000e eno1: NIC Link is Down",
        near_miss="PM: suspend entry (deep)\ne1000e eno1: NIC Link is Down",
        least=3,
        not_near="PM: suspend",
    ),
    Sign(
        NET_BOND_MEMBER_LOST,
        (r"\(slave (\S+)\): link status definitely down|link status definitely down for interface ([^\s,]+)",),
        example="bond0: (slave eno2): link status definitely down",
        near_miss="bond0: (slave eno2): link status definitely up",
        pasted_only=True,
        cleared_by=r"\(slave (\S+)\): link status definitely up|link status definitely up for interface ([^\s,]+)",
    ),
    Sign(
        NET_CARD_HUNG,
        (
            r"NETDEV WATCHDOG: (\S+) .*timed out",
            r" ([^\s:]+): (?:NETDEV WATCHDOG: CPU|Detected (?:Hardware|Tx) Unit Hang)",
            r"\b((?:eth|en[ospx]|em|ib)\w+)\b.{0,40}(?i:\btx[ _](?:timeout|hang)(?!\w*: 0)|transmit timed out)",
            r"(\w+): (?:The number of lost tx completions is above|Keep alive watchdog timeout|Reset adapter unexp)",
        ),
        example="ena ens5: TX timeout on queue 2",
        near_miss="ena ens5: tx_timeout: 0",
    ),
)
