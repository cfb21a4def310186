"""Starts jobs on this host by forking, which spares each rank the import of PyTorch.

Each line of input is [folder, size, variables, script, arguments...], in JSON. The answer is the
ranks' exit statuses. Rank 0 serves the store, and all ranks end as any script does.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from pathlib import Path

sys.modules["triton"] = None  # which is slow to load, and takes gc.freeze for a leak
import torch._dynamo  # noqa: E402, F401

LIMIT = 90


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def be_rank(folder, variables, command):
    os.environ.update(variables)
    os.chdir(folder)
    log = os.open(f"{variables['RANK']}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.alarm(LIMIT)
    sys.argv, sys.path[0] = command, str(Path(command[0]).parent)
    runpy.run_path(command[0], run_name="__main__")
    sys.exit()


gc.freeze()
for line in sys.stdin:
    folder, size, variables, *command = json.loads(line)
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    ranks = []
    for rank in range(size):
        ranks.append(os.fork())
        if ranks[-1] == 0:
            be_rank(folder, variables | {"RANK": str(rank), "WORLD_SIZE": str(size)}, command)
    statuses = [os.waitstatus_to_exitcode(os.waitpid(rank, 0)[1]) for rank in ranks]
    print(json.dumps(statuses), flush=True)
