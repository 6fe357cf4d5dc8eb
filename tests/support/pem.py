"""Self-signed certificates, and keys for DKIM."""

import base64
import subprocess

from tests.support.programs import require


def openssl(line, given=""):
    command = [require("openssl"), *line.split()]
    return subprocess.run(command, input=given.encode(), capture_output=True, check=True).stdout


def certificate_and_key(name="mx.example.com", days=90, key=None):
    """Both as text. The name is a host's or an IPv4 address. Give the old key to renew a certificate."""
    key = key or openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256").decode()
    names = f"-subj /CN={name} -addext subjectAltName={'IP' if name[0].isdigit() else 'DNS'}:{name}"
    return openssl(f"req -x509 -key /dev/stdin -days {days} {names}", key).decode(), key


def write_certificate(certificate, key, **options):
    for path, text in zip((certificate, key), certificate_and_key(**options), strict=True):
        path.write_text(text)


def dkim_key_and_record(bits=2048):
    key = openssl(f"genrsa -traditional {bits}")
    return key, f"v=DKIM1; p={base64.b64encode(openssl('pkey -pubout -outform DER', key.decode())).decode()}"
