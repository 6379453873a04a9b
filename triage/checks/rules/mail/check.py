"""Which mail servers are looked into."""

from triage.checks.engine import Case, Reading, gather, separately
from triage.checks.facts.files import exists
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.mail_queue import is_postfix, mail_servers
from triage.checks.facts.postfix import MAIN_CF
from triage.checks.facts.services import services


def examine(case: Case) -> Reading[None]:
    found, now = yield from gather(services(), target_time())
    if now is None:
        return
    servers = mail_servers(found.seen)
    is_stopped = not servers and found.is_whole and case.suspected and (yield from exists(MAIN_CF))
    if not (servers or is_stopped):
        return
    from triage.checks.rules.mail.queue import examine_postfix, examine_queue

    own = [server for server in servers if not server.container and any(map(is_postfix, server.processes))][:1]
    readings = [examine_queue(case, server, now.time) for server in servers if server not in own]
    if own or is_stopped:
        readings.append(examine_postfix(case, own[0] if own else None, now))
    yield from separately(readings)
