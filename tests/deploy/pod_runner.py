"""Starts a pod's container as a kubelet would, from the Containerfile and an admitted template."""

import base64
import os
import re
import signal

from bare_root import ENVIRONMENT, BareRoot
from lab_network import only_child, while_alive


def image_root(package, network):
    """What the Containerfile puts on its base, of which only glibc is taken."""
    root = BareRoot(network)
    text = (package.folder / "share/lockstep/Containerfile").read_text()
    steps = [line.split() for line in text.splitlines() if line and not line.startswith("#")]
    assert {step[0] for step in steps} <= {"ARG", "FROM", "COPY", "USER", "EXPOSE", "CMD"}
    for source, destination in (step[1:] for step in steps if step[0] == "COPY"):
        root.mount(package.folder / source, destination)
    return root


def write_secret(folder, secret):
    """Behind the links with which a kubelet swaps all the files at once."""
    (folder / "..version").mkdir()
    (folder / "..data").symlink_to("..version")
    for name, data in secret["data"].items():
        (folder / "..version" / name).write_bytes(base64.b64decode(data))
        (folder / "..version" / name).chmod(0o440)
        (folder / name).symlink_to(f"..data/{name}")


class Pod:
    def __init__(self, package, network, api, workload, name):
        self.name = name
        self.spec = workload["spec"]["template"]["spec"]
        (self.container,) = self.spec["containers"]
        self.machine = network.add_machine(name)
        self.kubelet = network.switch
        self.root = image_root(package, network)
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            volumes[claim["metadata"]["name"]] = claim
        for mount in self.container["volumeMounts"]:
            if secret := volumes[mount["name"]].get("secret"):
                folder = self.root.place_for(mount["mountPath"])
                folder.mkdir()
                write_secret(folder, api.get("secret", secret["secretName"]))
            else:
                self.root.mount_empty(mount["mountPath"])

    def value_of(self, variable):
        source = variable["valueFrom"]
        if "fieldRef" in source:
            fields = {"metadata.name": self.name, "status.podIP": self.machine.address}
            return fields[source["fieldRef"]["fieldPath"]]
        kind, resource = source["resourceFieldRef"]["resource"].split(".")
        return self.container["resources"][kind][resource]

    def start(self):
        variables = {each["name"]: self.value_of(each) for each in self.container.get("env", [])}
        words = [
            re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], word)
            for word in self.container["command"] + self.container["args"]
        ]
        command = self.root.command(*words, user=self.spec["securityContext"]["runAsUser"])
        self.process = self.machine.start(self.name, *command, env=ENVIRONMENT | variables)
        for probe in ("startupProbe", "livenessProbe"):
            if probe in self.container:
                self.wait_until_it_passes(probe)
        return self

    def passes(self, probe):
        """A kubelet sends no token and checks no certificate."""
        request = self.container[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        origin = f"{request['scheme'].lower()}://{self.machine.address}:{ports[request['port']]}"
        return 200 <= self.kubelet.get(origin + request["path"], "--insecure")[0] < 400

    def wait_until_it_passes(self, probe):
        while_alive(self.process, lambda: self.passes(probe))

    def evict(self):
        os.kill(only_child(self.process), signal.SIGTERM)
        return self.process.wait(self.spec["terminationGracePeriodSeconds"])
