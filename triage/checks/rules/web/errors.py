"""A site that answers with an error, although no file and no upstream is at fault."""

import re

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.http import Answer
from triage.checks.facts.nginx_log import Logged
from triage.checks.facts.nginx_sites import Site
from triage.checks.facts.paths import is_plain
from triage.checks.repairs.nginx_edits import RELOAD
from triage.checks.rulebook.web import WEB_ERROR
from triage.checks.rules.web.server import Server


def report_error(server: Server, site: Site, answer: Answer) -> Reading[None]:
    symptom, status = server.case.symptom.lower(), answer.status
    complained_of = str(status) in symptom or (status == 403 and "forbid" in symptom)
    if status < 400 or (status < 500 and not complained_of):
        return
    cause = yield from _flag_file(site, status, unwanted=complained_of)
    refusal = _told_to_refuse(site, status)
    if refusal and not cause and not complained_of:
        return
    if cause := cause or refusal or _by_the_log(server, site, status):
        cause = cause.citing(*answer.evidence).then(verify=site.request.answers_below(400))
        server.case.report(
            WEB_ERROR.finding(f"{site.name or '*'}:{site.port}", cause, site=site, trouble=answer.outcome)
        )


def _flag_file(site: Site, status: int, *, unwanted: bool) -> Reading[Cause | None]:
    for test in dict.fromkeys([*site.block.named("if"), *site.front.named("if")]):
        flag = re.fullmatch(r"\( ?-[fe] (\S+?) ?\)", " ".join(test.words))
        if not flag or not any(result.value == str(status) for result in test.named("return")):
            continue
        root = test.inherited("root")
        path = flag[1].replace("$document_root", root.value) if root else flag[1]
        if is_plain(path) and (listing := (yield from read(command("ls", "-ld", path)))).ok:
            summary = f"the flag file {path} exists, and {test.where} then returns {status}"
            proof = (*test.evidence, *listing.quote(listing.seen))
            cause = Cause(summary, proof, f"If the maintenance is over, remove {path}.")
            return cause.mended(f"Set {path} aside", command("mv", "-n", path, f"{path}.off")) if unwanted else cause
    return None


def _told_to_refuse(site: Site, status: int) -> Cause | None:
    """Whether the configuration should ask for that is for a person to say."""
    lines = [line for block in (site.block, site.front) for line in block.named("return") if line.value == str(status)]
    if status == 403 and (denial := site.front.inherited("deny")):
        lines.append(denial)
    for line in lines:
        summary = f"{line.where} says `{line.name} {line.value}`"
        return Cause(summary, line.evidence, "Remove that line if it is not meant.")
    return None


def _by_the_log(server: Server, site: Site, status: int) -> Cause | None:
    logged = server.logged_of_front(site)
    if logged and (cause := _needs_a_reload(server, site, logged) or _redirects_in_a_circle(site, logged)):
        return cause.citing(*logged.evidence)
    if status < 500:
        return None
    if not logged:
        return Cause(f"it is defined at {site.block.where}")
    detail = f"The site is defined at {site.block.where}."
    return Cause(f'its log says "{logged.message[:200]}"', logged.evidence, detail=detail)


def _needs_a_reload(server: Server, site: Site, logged: Logged) -> Cause | None:
    written = server.front_upstreams(site)
    if "no live upstreams" in logged.message:
        cause = Cause("its upstreams are back, but nginx still counts them as failed")
    elif (
        written and logged.upstream and not any(logged.upstream.endswith(str(use.port or use.host)) for use in written)
    ):
        line = written[0].directive
        summary = f"nginx still passes to {logged.upstream}, although {line.where} now says {written[0].place}"
        cause = Cause(summary, line.evidence)
    else:
        return None
    return cause.mended("Reload nginx", *RELOAD)


def _redirects_in_a_circle(site: Site, logged: Logged) -> Cause | None:
    if "redirection cycle" in logged.message and (line := next(site.block.within("try_files", "rewrite"), None)):
        return Cause(
            f"{line.where} leads in a circle ({logged.message[:200]})", line.evidence, f"Correct {line.where}."
        )
    return None
