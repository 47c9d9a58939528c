"""client.py ADDRESS [FLAGS] -c CODE [ARGUMENTS]: have the server run the code in our place."""

import os
import pickle
import signal
import socket
import sys

address, *words = sys.argv[1:]
numbers = [n for n in range(256) if os.path.lexists(f"/proc/self/fd/{n}")]
request = words[words.index("-c") + 1 :], dict(os.environ), os.getcwd(), numbers  # noqa: PTH109
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
    connection.connect(address)
    socket.send_fds(connection, [pickle.dumps(request)], numbers)
    for number in numbers:  # or their readers would not see the fork close them
        os.close(number)
    code = int(connection.recv(16) or 1)
if code < 0:
    signal.raise_signal(-code)
os._exit(code)
