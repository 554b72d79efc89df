"""The command, in a process that ends at once if it tries to reach any host but this one."""

import os
import sys

from rewyn_policy.cli import main

ESCAPED = 99


def confine(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect":
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        os._exit(ESCAPED)


if __name__ == "__main__":
    sys.addaudithook(confine)
    main()
