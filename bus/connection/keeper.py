"""Stops the embedded server once it has had no client for a moment.

Run as a script in the server's folder, with the socket as its argument. It imports only the standard
library, so that it starts at once and stays small.
"""

import fcntl
import os
import socket
import sys
import time
from contextlib import suppress

LINGER_S = 1.5


def keep(socket_path: str) -> None:
    clients = os.open("clients.lock", os.O_RDWR)
    server = os.open("server.lock", os.O_RDWR)
    while True:
        fcntl.flock(clients, fcntl.LOCK_EX)
        fcntl.flock(clients, fcntl.LOCK_UN)
        time.sleep(LINGER_S)  # The next command of a script finds the server still up.
        with suppress(BlockingIOError):
            fcntl.flock(clients, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
    # New clients wait for this lock, and so start a new server only when the old one is gone.
    while True:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(socket_path)
            connection.sendall(b"SHUTDOWN NOSAVE FORCE\r\n")
            connection.recv(1)
        with suppress(BlockingIOError):
            fcntl.flock(server, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        time.sleep(0.01)
    # The clients' lock goes last: whoever gets it must find the keeper's and the server's locks free.
    os.closerange(3, clients)
    os.closerange(clients + 1, 1 << 16)


if __name__ == "__main__" and os.fork() == 0:
    keep(sys.argv[1])
