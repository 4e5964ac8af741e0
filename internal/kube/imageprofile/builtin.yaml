# The built-in image profiles. docs/image-profiles.md explains the fields.
#
# The shapes of tags follow https://github.com/docker-library/official-images/tree/master/library, with room for the
# next several releases. Memory and CPU are low estimates. The files are written for kubedry, and are not the images' own.

- names: [nginx]
  source: https://github.com/nginx/docker-nginx/blob/master/stable/debian/Dockerfile
  tags: [latest, stable, mainline, '1(\.[1-4]?\d(\.\d\d?)?)?']
  variants:
  - &alpine 'alpine(3\.\d\d?)?'
  - &debian stretch|buster|bullseye|bookworm|trixie|forky|duke
  - perl|otel|slim
  user: "0"
  entrypoint: [/docker-entrypoint.sh]
  command: [nginx, -g, daemon off;]
  dash: {exceptTags: alpine}
  files:
    /usr/bin/apt-get: &apt |
      #!/bin/sh
      echo "[kubedry] Packages are not simulated, so nothing is installed. To see the shell's programs, run: help"
    /usr/bin/apt: *apt
    /docker-entrypoint.sh: |
      #!/bin/sh
      [ "$1" = nginx ] && for script in /docker-entrypoint.d/*.sh; do [ -x "$script" ] && "$script"; done
      exec "$@"
    /etc/nginx/nginx.conf: |
      events {}
      http {
          include /etc/nginx/conf.d/*.conf;
      }
    /etc/nginx/conf.d/default.conf: |
      server {
          listen       80;
          root   /usr/share/nginx/html;
      }
    /usr/share/nginx/html/index.html: |
      <title>Welcome to nginx!</title>
      <p>This is the default page of a simulated nginx.</p>
  programs:
  - names: [nginx, nginx-debug]
    args: daemon\s+off
    ports: [80]
    settings:
      # The entrypoint makes configuration files from the templates.
      files: [/etc/nginx/nginx.conf, /etc/nginx/templates/*]
      dir: /etc/nginx
      include: '(?:\binclude|(?:^|\s)-c)\s+"?([^\s;"]+)'
      port: '\blisten\s+"?(?:[^\s;]*:)?([^\s;"]+)'
      server: '\bserver\s*\{'
      root: '\broot\s+"?([^\s;"]+)'
      notSimulated: '\b(return|rewrite|try_files|alias|error_page\s+40\d|autoindex|stub_status|\w+_pass|\w+_by_lua\w*|js_content|empty_gif|stream)\b|\bindex\s+([^i\s]|index\.[^h])'
    http: {root: /usr/share/nginx/html, cpuPerRequest: 200us}

- names: [httpd]
  source: https://github.com/docker-library/httpd/blob/master/2.4/Dockerfile
  tags: [latest, '2(\.[246](\.\d\d?)?)?']
  variants: [*alpine, *debian]
  user: "0"
  command: [httpd-foreground]
  workingDir: /usr/local/apache2
  dash: {exceptTags: alpine}
  files:
    /usr/bin/apt-get: *apt
    /usr/bin/apt: *apt
    /usr/local/apache2/conf/httpd.conf: |
      Listen 80
      DocumentRoot "/usr/local/apache2/htdocs"
    /usr/local/apache2/htdocs/index.html: |
      <h1>It works!</h1>
      <p>This is the default page of a simulated httpd.</p>
  programs:
  - names: [httpd-foreground]
    memory: 8Mi
    ports: [80]
    settings: &httpdSettings
      files: [/usr/local/apache2/conf/httpd.conf]
      dir: /usr/local/apache2
      include: '(?i)(?:\bInclude(?:Optional)?|(?:^|\s)-f)\s+"?([^\s"]+)'
      port: '(?i)\bListen\s+"?(?:\S*:)?([^\s"]+)'
      root: '(?i)\bDocumentRoot\s+"?([^\s"]+)'
      notSimulated: '(?i)\b(Alias\w*|ScriptAlias\w*|Redirect\w*|RewriteRule|ProxyPass\w*|SetHandler|FallbackResource)\b'
    http: &httpdFiles {root: /usr/local/apache2/htdocs, listsDirectories: true, cpuPerRequest: 400us}
  - names: [httpd, apachectl]
    args: -D\s*FOREGROUND
    memory: 8Mi
    ports: [80]
    settings: *httpdSettings
    http: *httpdFiles

- names: [busybox]
  source: https://github.com/docker-library/busybox/blob/master/Dockerfile.template
  tags: [latest, stable, unstable, '1(\.[2-4]\d(\.\d)?)?', 'buildroot-[\d.]+']
  variants: [glibc, uclibc, musl, 'ubuntu(-1[24]\.04)?']
  user: "0"
  command: [sh]
  executables:
  # These are all the applets that busybox can be built with: https://github.com/mirror/busybox
  - &applets >-
    [ [[ acpid add-shell addgroup adduser adjtimex ar arch arp arping ascii ash awk base32 base64 basename bbconfig bc
    beep blkdiscard blkid blockdev bootchartd brctl bunzip2 busybox bzcat bzip2 cal cat catv chat chattr chcon chgrp
    chmod chown chpasswd chpst chroot chrt chvt cksum clear cmp comm conspy cp cpio crc32 crond crontab cryptpw
    cttyhack cut date dc dd deallocvt delgroup deluser depmod devfsd devmem df dhcprelay diff dirname dmesg dnsd
    dnsdomainname dos2unix dpkg dpkg-deb du dumpkmap dumpleases echo ed egrep eject env envdir envuidgid ether-wake
    expand expr factor fakeidentd fallocate false fatattr fbset fbsplash fdflush fdformat fdisk fgconsole fgrep find
    findfs flash_eraseall flash_lock flash_unlock flashcp flock fold free freeramdisk fsck fsck.minix fsfreeze fstrim
    fsync ftpd ftpget ftpput fuser getconf getenforce getfattr getopt getsebool getty grep groups gunzip gzip halt hd
    hdparm head hexdump hexedit hostid hostname httpd hush hwclock i2cdetect i2cdump i2cget i2cset i2ctransfer id
    ifconfig ifdown ifenslave ifplugd ifup inetd init inotifyd insmod install ionice iostat ip ipaddr ipcalc ipconfig
    ipcrm ipcs iplink ipneigh iproute iprule iptunnel kbd_mode kill killall killall5 klogd last less link linux32
    linux64 linuxrc ln load_policy loadfont loadkmap logger login logname logread losetup lpd lpq lpr ls lsattr lsblk
    lsmod lsof lspci lsscsi lsusb lzcat lzma lzop lzopcat makedevs makemime man matchpathcon md5sum mdev mesg microcom
    mim minips mkdir mkdosfs mke2fs mkfifo mkfs.ext2 mkfs.minix mkfs.reiser mkfs.vfat mknod mkpasswd mkswap mktemp
    modinfo modprobe more mount mountpoint mpstat mt mv nameif nanddump nandwrite nbd-client nc netcat netstat nice nl
    nmeter nohup nologin nproc nsenter nslookup ntpd od openvt partprobe passwd paste patch pgrep pidof ping ping6
    pipe_progress pivot_root pkill pmap popmaildir poweroff powertop printenv printf ps pscan pstree pwd pwdx
    raidautorun rdate rdev readahead readlink readprofile realpath reboot reformime remove-shell renice reset resize
    restorecon resume rev rfkill rm rmdir rmmod route rpm rpm2cpio rtcwake run-init run-parts runcon runlevel runsv
    runsvdir rx script scriptreplay sed seedrng selinuxenabled sendmail seq sestatus setarch setconsole setenforce
    setfattr setfiles setfont setkeycodes setlogcons setpriv setsebool setserial setsid setuidgid sh sha1sum sha256sum
    sha384sum sha3sum sha512sum showkey shred shuf slattach sleep smemcap softlimit sort split ssl_client
    start-stop-daemon stat strings stty su sulogin sum sv svc svlogd svok swapoff swapon switch_root sync sysctl
    syslogd tac tail tar taskset tc tcpsvd tee telnet telnetd test tftp tftpd time timeout top touch tr traceroute
    traceroute6 tree true truncate ts tsort tty ttysize tunctl tune2fs ubiattach ubidetach ubimkvol ubirename ubirmvol
    ubirsvol ubiupdatevol udhcpc udhcpc6 udhcpd udpsvd uevent umount uname uncompress unexpand uniq unit unix2dos
    unlink unlzma unlzop unshare unxz unzip uptime users usleep uudecode uuencode uuidgen vconfig vi vlock vmstat
    volname w wall watch watchdog wc wget which who whoami whois xargs xxd xz xzcat yes zcat zcip

- names: [registry.k8s.io/busybox, k8s.gcr.io/busybox, gcr.io/google-containers/busybox, gcr.io/google_containers/busybox]
  source: https://github.com/docker-library/busybox/blob/master/Dockerfile.template
  like: busybox
  executables: [*applets]

- names: [alpine]
  source: https://github.com/alpinelinux/docker-alpine
  tags: [latest, edge, '3(\.[1-3]?\d(\.\d\d?)?)?', '2\.[67]', '20\d{6}']
  user: "0"
  command: [/bin/sh]
  executables: [*applets, apk bbconfig getent iconv ldconfig ldd scanelf]

- names: [debian]
  source: https://github.com/debuerreotype/docker-debian-artifacts
  tags: [latest, '([6-9]|1[0-6])(\.\d\d?){0,2}']
  variants: [*debian, squeeze|wheezy|jessie, '(un|old|oldold)?stable|testing|sid|experimental|rc-buggy', slim|backports, '20\d{6}']
  user: "0"
  command: [bash]
  dash: {}
  files: {/usr/bin/apt-get: *apt, /usr/bin/apt: *apt}

- names: [ubuntu]
  source: https://github.com/docker-library/official-images/blob/master/library/ubuntu
  # A release's name is one word, which cannot be foretold.
  tags: ['[1-3]\d\.(04|10)(\.\d)?', '[a-z]+(-\d{8}(\.\d)?)?']
  user: "0"
  command: [/bin/bash]
  dash: {}
  files: {/usr/bin/apt-get: *apt, /usr/bin/apt: *apt}

- names: [registry.k8s.io/pause, k8s.gcr.io/pause]
  source: https://github.com/kubernetes/kubernetes/blob/master/build/pause/Dockerfile
  tags: [latest, go, 'test2?', '[0-4]\.[12]?\d(\.\d)?']
  user: "65535:65535"
  entrypoint: [/pause]
  executables: [pause]
  programs:
  - names: [pause]

- names: [redis]
  source: https://github.com/docker-library/redis/blob/master/7.2/debian/docker-entrypoint.sh
  tags: [latest, '([2-9]|1[0-2])(\.[12]?\d(\.\d\d?)?)?']
  variants: [*alpine, *debian, '(rc|m|M)\d*', 32bit, nanoserver, windowsservercore]
  user: "0"
  entrypoint: [/usr/local/bin/docker-entrypoint.sh]
  command: [redis-server]
  workingDir: /data
  dash: {exceptTags: alpine}
  files:
    /usr/bin/apt-get: *apt
    /usr/bin/apt: *apt
    /usr/local/bin/docker-entrypoint.sh: |
      #!/bin/sh
      case "$1" in -*|*.conf) exec redis-server "$@" ;; *) exec "$@" ;; esac
  programs:
  - names: [redis-server]
    exceptArgs: --(daemonize yes|sentinel|version|help)|^-[vh]?(\s|$)
    ports: [6379]
    settings:
      include: '(?m)(?:\A|^\s*include\s+|--include\s+)"?([^-\s"][^\s"]*)'
      port: '(?m)(?:^\s*|--)(?:tls-)?port\s+"?([^\s"]+)'

- names: [postgres]
  source: https://github.com/docker-library/postgres/blob/master/docker-entrypoint.sh
  tags: [latest, '([89]|1\d|2[0-5])((\.\d\d?){0,2}|-?(beta|rc)\d)']
  variants: [*alpine, *debian]
  user: "0"
  entrypoint: [/usr/local/bin/docker-entrypoint.sh]
  command: [postgres]
  env: {PGDATA: /var/lib/postgresql/data}
  dash: {exceptTags: alpine}
  files:
    /usr/bin/apt-get: *apt
    /usr/bin/apt: *apt
    /usr/local/bin/docker-entrypoint.sh: |
      #!/bin/sh
      case "$1" in -*) exec postgres "$@" ;; *) exec "$@" ;; esac
  programs:
  - names: [postgres]
    exceptArgs: --(single|version|help|describe-config)|(^|\s)-[V?C]
    requires:
    - anyOf: [POSTGRES_PASSWORD, POSTGRES_PASSWORD_FILE, POSTGRES_HOST_AUTH_METHOD=trust]
    dataFile: $PGDATA/PG_VERSION
    memory: 24Mi
    ports: [5432]
    settings:
      include: '\b(?:config[_-]file|include)\s*=?\s*''?([^\s'']+)'
      port: '(?m)(?:(?:^|[\s-])port\s*=\s*|(?:^|\s)-p\s*)''?([^\s'']+)'
      portVariable: PGPORT

- names: [mysql]
  source: https://github.com/docker-library/mysql/blob/master/docker-entrypoint.sh
  tags: [latest, lts, innovation, '([589]|2[6-9]|3[01])(\.1?\d(\.\d\d?)?)?']
  variants: ['oracle(linux\d\d?)?', debian, *debian]
  user: "0"
  entrypoint: [/usr/local/bin/docker-entrypoint.sh]
  command: [mysqld]
  files:
    /usr/local/bin/docker-entrypoint.sh: |
      #!/bin/sh
      case "$1" in -*) exec mysqld "$@" ;; *) exec "$@" ;; esac
  programs:
  - names: [mysqld]
    exceptArgs: --(initialize|version|help|daemonize|print-defaults|validate-config)|(^|\s)-[V?]
    requires:
    - anyOf: [MYSQL_ROOT_PASSWORD, MYSQL_ROOT_PASSWORD_FILE, MYSQL_ALLOW_EMPTY_PASSWORD, MYSQL_RANDOM_ROOT_PASSWORD]
    dataFile: /var/lib/mysql/mysql/db.opt
    memory: 180Mi
    ports: [3306, 33060]
    settings:
      files: [/etc/my.cnf, /etc/mysql/my.cnf, /etc/mysql/conf.d/*.cnf, /etc/mysql/mysql.conf.d/*.cnf]
      include: --defaults-(?:extra-)?file=(\S+)
      port: '(?m)(?:(?:^\s*|--)port\s*[= ]\s*|(?:^|\s)-P\s*)(\S+)'
      portVariable: MYSQL_TCP_PORT

# The images below are those of the examples in Kubernetes' documentation.

- names: [registry.k8s.io/hpa-example, k8s.gcr.io/hpa-example]
  source: https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale-walkthrough/
  user: "0"
  command: [apache2-foreground]
  programs:
  - names: [apache2-foreground]
    memory: 10Mi
    ports: [80]
    http:
      pages: [{path: /, body: OK!}, {path: /index.php, body: OK!}]
      cpuPerRequest: 60ms

- names: [registry.k8s.io/e2e-test-images/agnhost, k8s.gcr.io/e2e-test-images/agnhost]
  source: https://github.com/kubernetes/kubernetes/tree/master/test/images/agnhost
  tags: ['2\.\d\d?\d?(\.\d\d?)?(-.+)?']
  user: "0"
  entrypoint: [/agnhost]
  command: [pause]
  programs:
  - names: [agnhost]
    args: ^pause$
  - names: [agnhost]
    args: ^liveness$
    ports: [8080]
    http: &liveness
      pages: [{path: /healthz, body: ok, failsAfter: 10s}, {path: /started}]
  - names: [agnhost]
    args: ^serve-hostname\b
    exceptArgs: --(tcp|udp|http=false)
    ports: [9376]
    settings: {port: '--port[= ](\S+)'}
    http:
      pages: [{body: $HOSTNAME}]
  - names: [agnhost]
    args: ^netexec\b
    exceptArgs: --http-override
    ports: [8080]
    settings: {port: '--http-port[= ](\S+)'}
    http:
      pages: [{path: /hostname, body: $HOSTNAME}, {body: "This reply stands in for netexec in pod $HOSTNAME.\n"}]

- names: [registry.k8s.io/liveness, k8s.gcr.io/liveness]
  source: https://github.com/kubernetes/kubernetes/blob/master/test/images/agnhost/liveness/server.go
  user: "0"
  command: [/server]
  programs:
  - {names: [server], ports: [8080], http: *liveness}

- names: [registry.k8s.io/serve_hostname, k8s.gcr.io/serve_hostname]
  source: https://kubernetes.io/docs/tasks/debug/debug-application/debug-service/
  entrypoint: [/serve_hostname]
  programs:
  - names: [serve_hostname]
    exceptArgs: -(tcp|udp|http=false)
    ports: [9376]
    settings: {port: '-port[= ](\S+)'}
    http:
      pages: [{body: "$HOSTNAME\n"}]

- names: [registry.k8s.io/e2e-test-images/jessie-dnsutils]
  source: https://github.com/kubernetes/kubernetes/blob/release-1.30/test/images/jessie-dnsutils/Dockerfile
  like: debian

- names: [gcr.io/google-samples/hello-app, us-docker.pkg.dev/google-samples/containers/gke/hello-app]
  source: https://github.com/GoogleCloudPlatform/kubernetes-engine-samples/tree/main/quickstarts/hello-app
  command: [/hello-app]
  env: {PORT: "8080"}
  programs:
  - names: [hello-app]
    ports: [8080]
    settings: {portVariable: PORT}
    http:
      pages: [{body: "Hello, world!\nVersion: ${IMAGE_TAG}.0\nHostname: $HOSTNAME\n"}]
      cpuPerRequest: 200us

- names: [registry.k8s.io/echoserver, k8s.gcr.io/echoserver]
  source: https://github.com/kubernetes/ingress-nginx/tree/44a49417fb8db5762bdf3b75f32df61bf566d0c2/images/echoheaders
  user: "0"
  command: [nginx, -g, daemon off;]
  programs:
  - names: [nginx]
    args: daemon\s+off
    ports: [8080, 8443]
    http:
      pages: [{body: "Hostname: $HOSTNAME\n"}]
      cpuPerRequest: 200us

- names: [polinux/stress]
  source: https://github.com/pozgo/docker-stress/blob/master/Dockerfile
  user: "0"
