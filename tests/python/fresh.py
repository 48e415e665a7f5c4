import os
import subprocess
import sys
import textwrap


def run_fresh(code, **environment):
    """What `code` prints in a new interpreter. The timeout turns a hang into a failure."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
