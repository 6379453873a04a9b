"""Makes a lab machine large, and hides a fault in the middle of each long table, where a cut would lose it."""

UNITS, PROCESSES, SITES, MOUNTS = 2000, 3000, 500, 500
FINDINGS = {
    "disk.full:/data",
    "unit.failed:job@1900-broken.service",
    "process.stopped:worker.service",
    "web.upstream:127.0.0.1:8999",
}
SYMPTOM = "the site shop.example gives 502"

_UNITS = r"""
printf '[Service]\nType=oneshot\nExecStart=/bin/false\n' > /etc/systemd/system/job@1900-broken.service
printf '[Unit]\nDescription=The worker for tenant %%i, which takes its orders from the queue and files the results\n' \
    > /etc/systemd/system/job@.service
printf '[Service]\nExecStart=/bin/sleep infinity\n' >> /etc/systemd/system/job@.service
printf '[Service]\nExecStart=/bin/sleep 999999\n' > /etc/systemd/system/worker.service
systemctl daemon-reload
systemctl start $(seq -f job@%%g.service %(half)d); systemctl start worker; systemctl start job@1900-broken || true
systemctl start $(seq -f job@%%g.service $((%(half)d + 1)) %(units)d)
systemctl kill -s STOP worker
"""
_PROCESSES = r"""
for number in $(seq %(count)d); do sleep 999999 $(seq -s ' ' 60) </dev/null >/dev/null 2>&1 & done
"""
_SITES = r"""
site() {
    printf 'server {\n  listen 80;\n  server_name %%s;\n' $2 > /etc/nginx/sites-available/$1
    for name in Frame-Options Content-Type-Options XSS-Protection Robots-Tag Download-Options Tenant; do
        printf '  add_header X-%%s "a value of some length" always;\n' $name >> /etc/nginx/sites-available/$1
    done
    printf '  location / { proxy_pass http://127.0.0.1:%%s; }\n}\n' $3 >> /etc/nginx/sites-available/$1
    ln -s /etc/nginx/sites-available/$1 /etc/nginx/sites-enabled/$1
}
for number in $(seq %(count)d); do site site-$number tenant$number.example 8100; done
site site-3-shop shop.example 8999
systemd-run -q --unit backend busybox httpd -f -p 127.0.0.1:8100 -h /var/www/html; echo ok > /var/www/html/index.html
echo 'server_names_hash_max_size 8192; server_names_hash_bucket_size 128;' > /etc/nginx/conf.d/names.conf
systemctl restart nginx
"""
_MOUNTS = r"""
layers=$(seq -f /run/layers/the-layer-of-an-image-number-%%g -s : 30); mkdir -p $(echo $layers | tr : ' ') /data
container() { mkdir -p $1; mount -t overlay -o lowerdir=$layers overlay $1; }
volume() { mkdir -p $1; mount -t tmpfs -o size=1m tmpfs $1; }
for number in $(seq %(pairs)d); do
    container /var/lib/docker/overlay2/$number/merged; volume /srv/volumes/$number
    [ $number != $((%(pairs)d / 2)) ] || mount -t tmpfs -o size=4m tmpfs /data
done
echo 'tmpfs /data tmpfs size=4m 0 0' >> /etc/fstab; head -c 4m /dev/zero > /data/ledger || true
"""


def enlarge(lab, share=1.0):
    """`share` scales all four counts."""
    units = int(UNITS * share)
    lab.sh(_MOUNTS % {"pairs": MOUNTS * share // 2})
    lab.sh(_SITES % {"count": SITES * share})
    half_of_the_other_processes = _PROCESSES % {"count": (PROCESSES * share - units) // 2}
    lab.sh(half_of_the_other_processes)
    lab.sh(_UNITS % {"units": units, "half": units // 2}, seconds=900)
    lab.sh(half_of_the_other_processes)
