"""Run the command in argv against a loopback port that is bound but not listening.

The port replaces CLOSED_PORT in the environment files and is also the coordinator's.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

with socket.socket() as reserved:
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    for path in Path().glob("*.yaml"):
        path.write_text(path.read_text().replace("CLOSED_PORT", str(port)))
    environment = {**os.environ, "LG_COORDINATOR": f"127.0.0.1:{port}"}
    sys.exit(subprocess.call(sys.argv[1:], env=environment))
