"""What a daemon would do for a caller, going by its socket's name. The firewall has its own list."""

import re

# They look up a name or fetch a URL that the caller chooses, or pass such a call on.
FETCHERS = re.compile(
    r"/run/(dbus|systemd/resolve|nscd|nslcd|unbound|avahi-daemon|cups|samba|tailscale|tor|NetworkManager)/.+"
    r"|/run/(rpcbind\.sock|snapd(-snap)?\.socket|lxd-installer\.socket|mDNSResponder)"
    r"|/var/lib/(sss/pipes|samba)/.+"
    r"|@/(tmp|run)/(dbus|rpcbind).*"
)
# They answer from the host itself. PRIV-09 covers what sshd would let in, and Exim's socket takes no mail.
LOCAL_ONLY = re.compile(
    r"/run/systemd/(notify|private|(journal|userdb)/[^/]+|netif/io\.systemd\.Network)"
    r"|/run/systemd/io\.systemd?\.(ManagedOOM|Manager|Credentials|Hostname|Login)"
    r"|/run/(ssh-unix-local/socket|uuidd/request|acpid\.socket)"
    r"|@/var/spool/exim4/exim_daemon_notify"
)
