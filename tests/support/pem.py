"""Self-signed certificates, as text."""

import subprocess
import tempfile

from tests.support.programs import require


def certificate_and_key(name="mx.example.com", days=90):

    def openssl(line):
        command = [require("openssl"), *line.split()]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    key = openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256")
    with tempfile.NamedTemporaryFile("w") as file:
        print(key, file=file, flush=True)
        return openssl(f"x509 -new -key {file.name} -subj /CN={name} -days {days}"), key
