"""Web sites and certificates

These rules cover nginx. They ask each site for `/`, and judge its other locations from the configuration, the listening
sockets and the last half hour of the error log. The only traffic that they cause is a `GET /` or a TLS handshake, to
the machine's own addresses. They send no DNS query and never read a private key.

Every site's folders and upstreams are judged. Up to 1,000 sites and 1,000 upstreams are asked for a page, beginning
with a site that `--symptom` names. Requests run one after another, so asking stops once slow answers have cost 30
seconds, and once a site times out, the others behind the same upstream are skipped. What was not asked is listed as
unchecked. A request waits for 3 seconds. Up to 5 that time out get a second try of 7, and without that no backend is
restarted as hung. The last 40 lines of each error log are read, and up to 200 files that they show as denied are
followed. Blocks and includes may be nested 24 deep. Up to 1,000 certificates are read, and the 30 nearest files are
tried as a successor of each.

`triage explain` reads nginx's error log, `curl -i`, `openssl x509` and `openssl s_client`. From a log it
reports the 100 gravest findings.
"""

from triage.checks.engine import Rule
from triage.core.models import Impact

LOOK_FURTHER = "Run Triage against that machine to follow it to its cause."  # the advice for a paste
_AVOID_UPSTREAM = "Do not restart nginx, lengthen every timeout or `chmod 777` a socket; the cause stays."
_AVOID_FILES = "Do not `chmod -R 777` the site, or run the workers as root."
_AVOID_DATES = "Do not turn verification off in the clients, or set the clock back."
_DATES_MATTER = "Clients refuse a certificate outside its dates. Its issuer is {issuer}."
_RENEW = "Renew it, and reload what serves it."
_RENEWAL = "Reload nginx if the file is renewed already, serve its successor, or sign a self-signed one anew."

WEB_UPSTREAM = Rule(
    "web.upstream",
    Impact.SERVICE_DOWN,
    fires_when="nginx cannot get an answer from an address or a socket to which it passes requests.",
    fix="It depends on the cause, as the table shows.",
    notes="""\
| Cause | Fix or advice |
|---|---|
| The unit whose files name the address is stopped | Start it. If it is disabled and the only one, enable it |
| That unit runs, and does not listen there | Advice |
| The port, address, scheme or socket path is wrong | Point nginx at the one application that fits; else advice |
| /etc/hosts sends the upstream's name astray | Correct the line, if this machine serves that port |
| The workers may not use the socket | Grant their group, and keep that in the unit where possible |
| The socket's file was deleted | Restart the unit that listens on it |
| The backend is suspended or hung | Continue it, or restart it |
| `proxy_read_timeout` is too short | Restore nginx's default |
| The backend fails by itself | Quote its log. If it is denied a file that bears its name, grant that |

A running program that holds state, such as a database or a search index, is never restarted. A unit is never
started because of its name alone, except PHP-FPM. An upstream on another host is sent nothing: the log and the routes
must tell. The address is looked for in every unit file, and in the scripts and settings of up to 100 local units.
With more than 20 upstreams down, none is pointed at another port or socket, and no unit is suggested for its name.
""",
    title="{site} {trouble}",
    advice="Find out why the upstream does not answer.",
    avoid=_AVOID_UPSTREAM,
)
WEB_FILES = Rule(
    "web.files",
    Impact.SERVICE_DOWN,
    fires_when="A root, an index page or a link's target is missing, or a mode, owner or ACL shuts the workers out.",
    fix="Correct the slip, put back the copy, or grant the one right that is lacking, on published files only.",
    title="{site} {trouble}",
    advice="Let nginx's workers read what the site serves, and no more.",
    avoid=_AVOID_FILES,
)
WEB_ERROR = Rule(
    "web.error",
    Impact.SERVICE_DOWN,
    fires_when="A site answers 5xx, or a 4xx that `--symptom` names, and no file or upstream is at fault.",
    fix="Reload a stale configuration, or set aside a flag file if `--symptom` names the status that it brings.",
    notes="It names the flag file, the line that redirects in a circle, or what the error log says.",
    title="{site} {trouble}",
    advice="Read nginx's error log, and the application's.",
    avoid=_AVOID_FILES,
)
WEB_NOT_LOADED = Rule(
    "web.not_loaded",
    Impact.SERVICE_DOWN,
    fires_when="nginx runs with a valid configuration, and nothing listens on one of its ports.",
    fix="Reload nginx.",
    title="Nothing listens for {site}",
    meaning="nginx runs, and the configuration is valid.",
    avoid=_AVOID_UPSTREAM,
)
WEB_NOT_ENABLED = Rule(
    "web.not_enabled",
    Impact.SERVICE_DOWN,
    fires_when="`--symptom` names a site in sites-available that nginx does not load. Any other is off on purpose.",
    fix="Link it into sites-enabled, and reload nginx.",
    title="nginx does not serve {subject}",
    meaning="The site is defined, but not loaded.",
    avoid=_AVOID_FILES,
)
TLS_EXPIRED = Rule(
    "tls.expired",
    Impact.SERVICE_DOWN,
    fires_when="One of nginx's certificates, or one on a usual TLS port, has expired.",
    fix=_RENEWAL,
    title="The certificate for {name} expired on {date}",
    meaning=_DATES_MATTER,
    advice=_RENEW,
    avoid=_AVOID_DATES,
)
TLS_EXPIRING = Rule(
    "tls.expiring",
    Impact.DEGRADED,
    fires_when="Fewer days than `certificate_routine_days` (20) are left. Below `certificate_urgent_days` (3), urgent.",
    fix=_RENEWAL,
    title="The certificate for {name} expires on {date}",
    meaning=_DATES_MATTER,
    advice=_RENEW,
    avoid=_AVOID_DATES,
)
TLS_NOT_YET_VALID = Rule(
    "tls.not_yet_valid",
    Impact.SERVICE_DOWN,
    fires_when="Its first day lies ahead.",
    fix=_RENEWAL,
    title="The certificate for {name} is not valid before {date}",
    meaning=_DATES_MATTER,
    advice=_RENEW,
    avoid=_AVOID_DATES,
)
TLS_KEY_MISMATCH = Rule(
    "tls.key_mismatch",
    Impact.SERVICE_DOWN,
    fires_when="`nginx -t` says that a key does not fit its certificate.",
    fix="Use the key that is named after the certificate, or else the only unused one beside it.",
    notes="The subject is the key file, and nginx's own failure joins this finding.",
    title="nginx {trouble}",
    meaning="nginx refuses such a pair.",
    advice="Find the key with which the certificate was requested, or have one issued for this key.",
    avoid="Do not overwrite either file: a lost key cannot be made again.",
)
