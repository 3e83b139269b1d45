"""Nomad's objects as its API gives them, with the fields that the adapter reads."""

NODE_ID = "fcc47722-deac-31e3-2ddf-02acec7b5bcf"


def rule(left, operand="=", right="", **more):
    return {"LTarget": left, "Operand": operand, "RTarget": right} | more


HAND_OVER = rule("${node.unique.id}", "=", "moorage")


def node(name="n1", node_id=NODE_ID, devices=None, **fields):
    def resources(cpu, memory, disk):
        return {"Cpu": {"CpuShares": cpu}, "Memory": {"MemoryMB": memory}, "Disk": {"DiskMB": disk}}

    return {
        "ID": node_id,
        "Name": name,
        "Datacenter": "dc1",
        "NodeClass": "",
        "NodePool": "default",
        "Status": "ready",
        "SchedulingEligibility": "eligible",
        "Attributes": {"kernel.name": "linux"},
        "Meta": {"zone": "a"},
        "Drivers": {"raw_exec": {"Detected": True, "Healthy": True}},
        "NodeResources": resources(1000, 1024, 9000) | {"Devices": devices},
        "ReservedResources": resources(100, 64, 0),
    } | fields


def task(**resources):
    return {
        "Driver": "raw_exec",
        "Env": {"PASSWORD": "hunter2"},
        "Config": {"command": "hunter2"},
        "Resources": {"CPU": 100, "MemoryMB": 32} | resources,
    }


def group(name="main", **fields):
    return {"Name": name, "Count": 1, "EphemeralDisk": {"SizeMB": 300}, "Tasks": [task()]} | fields


def job(*groups, **fields):
    return {
        "ID": "web",
        "Namespace": "default",
        "Type": "service",
        "Priority": 50,
        "Datacenters": ["*"],
        "NodePool": "default",
        "Stop": False,
        "Version": 0,
        "CreateIndex": 5,
        "JobModifyIndex": 20,
        "Constraints": [HAND_OVER],
        "TaskGroups": list(groups) or [group()],
    } | fields


def allocation(client="running", desired="run", index=15, started=True, **fields):
    held = {"Cpu": {"CpuShares": 900}, "Memory": {"MemoryMB": 32}}
    return {
        "ID": f"alloc-{index}",
        "Name": "web.main[0]",
        "Namespace": "default",
        "JobID": "web",
        "JobVersion": 0,
        "TaskGroup": "main",
        "NodeID": NODE_ID,
        "NodeName": "n1",
        "CreateIndex": index,
        "CreateTime": 1798219699092811260,
        "ModifyTime": 1798219699092811260,
        "ClientStatus": client,
        "DesiredStatus": desired,
        "TaskStates": {"task": {"StartedAt": "2026-12-25T17:28:19Z" if started else None}},
        "AllocatedResources": {"Shared": {"DiskMB": 300}, "Tasks": {"task": held}},
    } | fields
