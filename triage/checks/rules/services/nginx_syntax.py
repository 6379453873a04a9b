"""Finds the slip in an nginx file. nginx reports where it gave up, which is often some lines later."""

import re

from triage.checks.engine import Cause
from triage.checks.facts.nginx import code_of
from triage.checks.facts.texts import Text
from triage.checks.repairs import edits
from triage.checks.repairs.spelling import meant
from triage.core.regex import Regex

_DIRECTIVES = frozenset(
    """
    absolute_redirect accept_mutex access_log add_header add_trailer aio alias allow auth_basic auth_basic_user_file
    auth_request auth_request_set autoindex autoindex_exact_size autoindex_format autoindex_localtime break charset
    chunked_transfer_encoding client_body_buffer_size client_body_temp_path client_body_timeout
    client_header_buffer_size client_header_timeout client_max_body_size daemon default_type deny directio
    disable_symlinks env error_log error_page etag events expires geo gunzip gzip gzip_buffers gzip_comp_level
    gzip_disable gzip_http_version gzip_min_length gzip_proxied gzip_static gzip_types gzip_vary hash http http2 if
    if_modified_since ignore_invalid_headers include index internal ip_hash keepalive keepalive_requests keepalive_time
    keepalive_timeout large_client_header_buffers least_conn limit_conn limit_conn_status limit_conn_zone limit_except
    limit_rate limit_rate_after limit_req limit_req_status limit_req_zone lingering_close listen load_module location
    log_format log_not_found map map_hash_bucket_size master_process merge_slashes mirror multi_accept open_file_cache
    open_file_cache_errors open_file_cache_min_uses open_file_cache_valid output_buffers pcre_jit pid port_in_redirect
    proxy_http_version proxy_redirect proxy_set_header proxy_ssl_name proxy_ssl_server_name proxy_ssl_verify
    proxy_cookie_domain proxy_cookie_path fastcgi_index fastcgi_param fastcgi_split_path_info uwsgi_param grpc_pass
    real_ip_header real_ip_recursive reset_timedout_connection resolver resolver_timeout return rewrite root satisfy
    send_timeout sendfile sendfile_max_chunk server server_name server_name_in_redirect server_names_hash_bucket_size
    server_names_hash_max_size server_tokens set set_real_ip_from ssi ssl_buffer_size ssl_certificate
    ssl_certificate_key ssl_ciphers ssl_client_certificate ssl_dhparam ssl_ecdh_curve ssl_prefer_server_ciphers
    ssl_protocols ssl_session_cache ssl_session_tickets ssl_session_timeout ssl_stapling ssl_stapling_verify
    ssl_trusted_certificate ssl_verify_client stream stub_status sub_filter sub_filter_once tcp_nodelay tcp_nopush
    try_files types types_hash_bucket_size types_hash_max_size underscores_in_headers upstream use user valid_referers
    worker_connections worker_cpu_affinity worker_priority worker_processes worker_rlimit_nofile zone
    """.split()  # noqa: SIM905
) | {
    f"{module}_{name}"
    for module in ("proxy", "fastcgi", "uwsgi")
    for name in """
    buffer_size buffering buffers busy_buffers_size cache cache_bypass cache_key cache_lock cache_path cache_use_stale
    cache_valid connect_timeout hide_header ignore_headers intercept_errors max_temp_file_size next_upstream no_cache
    pass pass_header read_timeout request_buffering send_timeout temp_path
    """.split()  # noqa: SIM905
}
_OF_A_MODULE = Regex(
    r"lua|^(?:more|js|perl|geoip2?|brotli|modsecurity|passenger|auth|ssl|limit|vhost|image|xslt|dav|echo|rtmp|mail|"
    r"stream|http[23]|quic|fancyindex|pagespeed|proxy|fastcgi|secure|naxsi)(?:_|$)"
)
_FLAGS = {"yes": "on", "true": "on", "no": "off", "false": "off"}
_PARAMETERS = ("default_server", "ssl", "http2", "reuseport", "backup", "permanent", "always")


def slip(message: str, file: Text, number: int) -> Cause | None:
    for recognise in (_unknown_directive, _semicolon, _brace, _bad_value):
        if cause := recognise(message, file, number):
            return cause
    return None


def _unknown_directive(message: str, file: Text, reported: int) -> Cause | None:
    if not (said := re.match(r'unknown directive "(.+)"', message)):
        return None
    word = said[1]
    as_directive = rf"(?<![^\s;{{}}]){re.escape(word)}(?!\w)"
    if not (number := max((number for number in file.matching(as_directive) if number <= reported), default=0)):
        return None
    line, where = file.line(number), f"{file.path} line {number}"
    if word.startswith("\ufeff"):
        cause = Cause(f"{where} starts with a byte-order mark, which nginx takes for part of a directive")
        edit = edits.substitute(file, number, "\ufeff", "")
        return cause.mended(f"Remove the byte-order mark from {file.path}", edit)
    if word not in _DIRECTIVES and (right := meant(word, _DIRECTIVES)):
        cause = Cause(f'{where} has "{word}", a misspelling of "{right}"', file.quote(number))
        edit = edits.rewrite(file, {number: re.sub(as_directive, right, line)})
        return cause.mended(f"Correct {word} to {right} in {file.path}", edit)
    advice = f"Correct or remove {where}; if a module provides {word}, install and load that module."
    cause = Cause(f'{where} has the unknown directive "{word}"', file.quote(number), advice)
    site_may_need_it = word in _DIRECTIVES or _OF_A_MODULE.search(word)
    if site_may_need_it or (re.search("[;{}]", line) and not _stands_alone(line)):
        return cause
    return cause.mended(f"Comment out the unknown directive {word} in {file.path}", edits.comment_out(file, number))


def _semicolon(message: str, file: Text, reported: int) -> Cause | None:
    if not re.match(r'invalid|unexpected|directive |the invalid|host not found in "', message):
        return None
    code = _code_in(file)
    following = dict(zip(code, list(code.values())[1:], strict=False))
    for number in reversed([number for number in code if number <= reported]):
        if code[number][-1] in ";{}" and number < reported:
            break
        statement = re.split("[;{}]", code[number])[-1].split()
        next_word = following.get(number, "}").split()[0].rstrip(";{")
        if statement and statement[0] in _DIRECTIVES and (next_word in _DIRECTIVES or next_word.startswith("}")):
            return _with_semicolon(file, number, len(code[number]))
    if before_a_brace := re.search(r"[^\s;{}](?=\s*+})", code.get(reported, "")):
        return _with_semicolon(file, reported, before_a_brace.end())
    return None


def _with_semicolon(file: Text, number: int, column: int) -> Cause:
    line = file.line(number)
    cause = Cause(f"{file.path} line {number} lacks its semicolon", file.quote(number))
    edit = edits.rewrite(file, {number: f"{line[:column]};{line[column:]}"})
    return cause.mended(f"Add the missing semicolon to {file.path} line {number}", edit)


def _brace(message: str, file: Text, reported: int) -> Cause | None:
    """Indentation shows where the writer meant each block to end."""
    if not re.search(r'^unexpected (?:end of file|"}")|is not allowed here', message):
        return None
    code = _code_in(file)
    unclosed = sum(text.count("{") - text.count("}") for text in code.values())
    if unclosed == 1:
        return _missing_brace(file, code)
    return _extra_brace(file, code) if unclosed == -1 else None


def _extra_brace(file: Text, code: dict[int, str]) -> Cause | None:
    opened: list[int] = []
    for number, text in code.items():
        if text.strip() == "}" and (not opened or _indent(text) > _indent(code[opened[-1]])):
            cause = Cause(f"{file.path} line {number} has a closing brace too many")
            return cause.mended(f"Remove the extra brace from {file.path}", edits.comment_out(file, number))
        _follow_braces(opened, number, text)
    return None


def _missing_brace(file: Text, code: dict[int, str]) -> Cause | None:
    is_indented = any(map(_indent, code.values()))
    opened: list[int] = []
    last_inside = 0
    for number, text in code.items():
        depth = _indent(text) + 1 if text.lstrip().startswith("}") else _indent(text)
        if opened and is_indented and depth <= _indent(code[opened[-1]]):
            break
        _follow_braces(opened, number, text)
        last_inside = number
    if not opened:
        return None
    start = opened[-1]
    margin = code[start].removesuffix(code[start].lstrip())
    cause = Cause(f"the block opened at {file.path} line {start} lacks its closing brace", file.quote(start))
    edit = edits.rewrite(file, {last_inside: f"{file.line(last_inside)}\n{margin}}}"})
    return cause.mended(f"Add the missing brace to {file.path}, after line {last_inside}", edit)


def _follow_braces(opened: list[int], number: int, text: str) -> None:
    for brace in re.findall("[{}]", text):
        if brace == "{":
            opened.append(number)
        elif opened:
            opened.pop()


def _bad_value(message: str, file: Text, number: int) -> Cause | None:
    if not (said := re.match(r'invalid (?:parameter|value) "(\w+)"', message)):
        return None
    word, is_flag = said[1], 'must be "on" or "off"' in message
    right = (_FLAGS.get(word) or meant(word, ["on", "off"])) if is_flag else meant(word, _PARAMETERS)
    if not right:
        return None
    cause = Cause(f'{file.path} line {number} has "{word}" for "{right}"')
    line = re.sub(rf"(?<=\s){word}(?=[\s;])", right, file.line(number), count=1)
    return cause.mended(f"Correct {word} to {right} in {file.path}", edits.rewrite(file, {number: line}))


def _code_in(file: Text) -> dict[int, str]:
    return {number: code for number, line in enumerate(file.lines, 1) if (code := code_of(line)).strip()}


def _indent(text: str) -> int:
    return len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip())


def _stands_alone(line: str) -> bool:
    return re.fullmatch(r"[^;{}]++;", code_of(line)) is not None
