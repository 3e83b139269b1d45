"""A real PgBouncer in transaction mode, in front of a local Postgres."""

import os
import shutil
import signal

from scripts.local_services import Service, require


class PgBouncer(Service):
    name = "pgbouncer"
    ready_line = "process up"

    def __init__(self, server_port, pool_size):
        super().__init__()
        self.url = f"postgresql://moorage@127.0.0.1:{self.port}/postgres"
        self.folder.chmod(0o755)
        (self.folder / "users").write_text('"moorage" ""\n')
        (self.folder / "pgbouncer.ini").write_text(f"""\
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = {pool_size}
; Each transaction goes to another server connection than the last, and finds nothing there.
server_round_robin = 1
server_reset_query_always = 1
""")

    def _spawn(self):
        # Debian keeps it off a user's PATH.
        program = "/usr/sbin/pgbouncer" if _only_in_sbin() else "pgbouncer"
        user = ["-u", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        self._popen([require(program, apt="pgbouncer", brew="pgbouncer"), *user, "pgbouncer.ini"])

    def crash(self):
        self._signal(signal.SIGKILL)


def _only_in_sbin():
    return bool(shutil.which("apt-get")) and not shutil.which("pgbouncer")
