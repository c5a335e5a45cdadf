"""Run a timing in a process of its own."""

import json
import subprocess


def in_new_process(*command, request=None, timeout=None):
    given = json.dumps(request)
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, timeout=timeout)
    done.check_returncode()
    return json.loads(done.stdout.splitlines()[-1])
