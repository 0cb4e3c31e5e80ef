"""A throwaway certificate authority, with certificates for the test broker and one client."""

import subprocess


def make_certificates(folder, *, key_password):
    """Write ca.crt, broker.pem (valid for 127.0.0.1 only), client.crt and the encrypted client.key."""

    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", "-days", "30", "-subj", f"/CN={name}", "-out", f"{name}.crt"]
        subprocess.run([*command, *key, *options], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("ca", "-nodes", "-addext", "keyUsage=keyCertSign")
    issue("broker", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1", *signed)
    issue("client", "-passout", f"pass:{key_password}", *signed)
    (folder / "broker.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    )
