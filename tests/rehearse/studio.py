"""A studio's manifests."""

import copy

import yaml

from agonize.rehearse.manifests import read_manifests

FLEET = """\
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
  namespace: production
spec:
  replicas: 40
  template:
    spec:
      ports:
        - name: game
          containerPort: 7777
      template:
        spec:
          containers:
            - name: arena
              image: studio.invalid/arena:1
"""


def fleet(replicas=40, *, name="arena", image="studio.invalid/arena:1", server=None, pod=None, container=None):
    found = yaml.safe_load(FLEET)
    found["metadata"]["name"], found["spec"]["replicas"] = name, replicas
    spec = found["spec"]["template"]["spec"]
    spec["template"]["spec"]["containers"][0] |= {"image": image} | (container or {})
    spec["template"]["spec"] |= pod or {}
    spec |= server or {}
    return copy.deepcopy(found)


def autoscaler(policy, fleet="arena", **spec):
    head = {"apiVersion": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler", "metadata": {"name": "scaler"}}
    return head | {"spec": {"fleetName": fleet, "policy": policy, **spec}}


def buffer(size, least, most):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


def allocation(**spec):
    return {"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation", "spec": spec}


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def quota(**hard):
    return core("ResourceQuota", "limits", spec={"hard": hard})


def saved(file, *documents):
    file.write_text(yaml.safe_dump_all(documents))
    return file


def manifests(folder, *documents, name=None):
    return read_manifests(saved(folder / "fleet.yaml", *documents), name)
