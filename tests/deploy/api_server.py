"""A real Kubernetes API server and its etcd, without the parts that would run pods."""

import json
import secrets
from pathlib import Path

from lab_network import while_alive
from outside_tools import attempt, tool


class ApiServer:
    def __init__(self, machine, folder, certificate, key):
        """Any certificate and its key will do, for signing the tokens of service accounts."""
        self.machine = machine
        self.folder = folder
        self.token = secrets.token_hex()
        folder.mkdir()
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        etcd = machine.start("etcd", tool("etcd"), f"--data-dir={folder}/etcd")
        while_alive(etcd, lambda: machine.get("http://127.0.0.1:2379/health")[0] == 200)
        server = machine.start(
            "kube-apiserver",
            tool("kube-apiserver"),
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.79.0.0/24",
            "--service-account-issuer=https://localhost",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            f"--token-auth-file={folder}/tokens.csv",
            f"--cert-dir={folder}",
        )
        asking = ["--insecure", "--header", f"Authorization: Bearer {self.token}"]
        while_alive(server, lambda: machine.get("https://127.0.0.1:6443/readyz", *asking)[0] == 200)

    def attempt(self, *arguments, document=None):
        return attempt(
            *self.machine.enter,
            tool("kubectl"),
            "--server=https://127.0.0.1:6443",
            f"--certificate-authority={self.folder}/apiserver.crt",
            f"--token={self.token}",
            f"--cache-dir={self.folder}/cache",
            "--namespace=lockstep",
            "--warnings-as-errors",
            *arguments,
            input=json.dumps(document) if document else "",
            env={"KUBECONFIG": str(Path(self.folder, "no-config"))},
        )

    def kubectl(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))
