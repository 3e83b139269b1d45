"""Mapped objects are judged by what the real scheduler makes of them."""

import pytest

import moorage
from moorage.adapters.nomad.affinity import computed_constraints
from moorage.adapters.nomad.mapping import copy_pod, node_object, pod_name, unmanaged_pod
from moorage.adapters.nomad.resources import held_by
from tests.adapters.nomad_objects import allocation, group, job, node, rule, task


def scheduler_with(nodes, subject, config=None):
    scheduler = moorage.Scheduler(config)
    computed = computed_constraints(subject, subject["TaskGroups"][0])
    for each in nodes:
        scheduler.apply(node_object(each, computed))
    return scheduler


def pod_of(subject, index=0):
    return copy_pod(subject, subject["TaskGroups"][index], 0, 1)


def fits(subject, on):
    return bool(scheduler_with([on], subject).explain(pod_of(subject))["feasible"])


@pytest.mark.parametrize(
    ("value", "operand", "wanted", "expected"),
    [
        ("a", "=", "a", True),
        ("a", "=", "b", False),
        ("a*", "=", "a*", True),
        ("ab", "=", "a*", False),
        ("dc1", "=", "${node.datacenter}", True),
        (None, "!=", "a", True),
        ("a", "!=", "a", False),
        (None, "is_set", "", False),
        (None, "is_not_set", "", True),
        ("10", ">", "9", True),
        ("12.11", ">", "9", True),
        ("10a", ">", "9", False),
        ("9", "<=", "9", True),
        (None, "<", "9", False),
        ("rack-12", "regexp", r"^rack-\d+$", True),
        ("a", "regexp", "(", False),
        ("a" * 100 + "!", "regexp", "^(a+)+$", False),
        ("a, b,c", "set_contains", "c,b", True),
        ("a,b", "set_contains_all", "b,z", False),
        ("a,b", "set_contains_any", "b,z", True),
        ("1.11.3", "version", ">= 1.9, < 2", True),
        ("1.11.3", "version", "~> 1.10", True),
        ("1.11.3", "version", "~> 1.10.0", False),
        ("1.2", "version", "1.2.0", True),
        ("1.3.0-beta1", "version", ">= 0.6.1", False),
        ("1.3.0-beta1", "semver", ">= 0.6.1", True),
        ("1.3.0-rc.10", "semver", "> 1.3.0-rc.9, < 1.3.0", True),
        ("unknown", "semver", ">= 0", False),
    ],
)
def test_constraint(value, operand, wanted, expected):
    subject = job(Constraints=[rule("${meta.x}", operand, wanted)])
    assert fits(subject, node(Meta={} if value is None else {"x": value})) is expected


@pytest.mark.parametrize(
    ("job_fields", "node_fields", "expected"),
    [
        ({"Datacenters": ["eu", "dc*"]}, {}, True),
        ({"Datacenters": ["dc"]}, {}, False),
        ({"Datacenters": ["d.1"]}, {}, False),
        ({}, {"NodePool": "gpu"}, False),
        ({"NodePool": "all"}, {"NodePool": "gpu"}, True),
        ({}, {"Drivers": {"raw_exec": {"Detected": True, "Healthy": False}}}, False),
        ({}, {"Status": "down"}, False),
        ({}, {"SchedulingEligibility": "ineligible"}, False),
        ({}, {"DrainStrategy": {"Deadline": 1}}, False),
    ],
)
def test_where_a_job_may_run(job_fields, node_fields, expected):
    assert fits(job(**job_fields), node(**node_fields)) is expected


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task(CPU=450), task(CPU=450)], True),
        ([task(CPU=450), task(CPU=451)], False),
        ([task(MemoryMB=960)], True),
        ([task(MemoryMB=960, SecretsMB=1)], False),
        ([task(Devices=[{"Name": "gpu", "Count": 2}])], True),
        ([task(Devices=[{"Name": "nvidia/gpu/T4", "Count": 3}])], False),
        ([task(Devices=[{"Name": "amd/gpu", "Count": 1}])], False),
        ([task(Devices=[{"Name": name, "Count": 2}]) for name in ("gpu", "nvidia/gpu")], False),
    ],
)
def test_room_is_the_total_less_what_is_reserved_or_unhealthy(tasks, expected):
    instances = [{"Healthy": each} for each in (True, True, False)]
    gpus = {"Vendor": "nvidia", "Type": "gpu", "Name": "T4", "Instances": instances}
    assert fits(job(group(Tasks=tasks)), node(devices=[gpus])) is expected


@pytest.mark.parametrize(("weight", "chosen"), [(50, "n2-22222222"), (-50, "n1-fcc47722")])
def test_affinity_draws_or_repels(weight, chosen):
    subject = job(Affinities=[rule("${meta.zone}", "regexp", "b", Weight=weight)])
    nodes = [node(), node("n2", "2" * 36, Meta={"zone": "b"})]
    scheduler = scheduler_with(nodes if weight > 0 else nodes[::-1], subject)
    scheduler.apply(pod_of(subject))
    assert [each.node for each in scheduler.schedule()] == [chosen]


@pytest.mark.parametrize(
    ("job_fields", "group_fields", "bound"),
    [
        ({}, {}, 3),
        ({"Constraints": [rule("", "distinct_hosts", "true")]}, {}, 2),
        ({"Constraints": [rule("${meta.zone}", "distinct_property")]}, {}, 1),
        ({}, {"Networks": [{"ReservedPorts": [{"Value": 80}]}]}, 2),
    ],
)
def test_three_groups_on_two_nodes_of_one_name_and_zone(job_fields, group_fields, bound):
    subject = job(*(group(name, **group_fields) for name in "abc"), **job_fields)
    scheduler = scheduler_with([node(), node(node_id="2" * 36)], subject)
    for index in range(3):
        scheduler.apply(pod_of(subject, index))
    assert sum(hasattr(each, "node") for each in scheduler.schedule()) == bound


@pytest.mark.parametrize(
    ("rules", "bound"), [([], 2), ([rule("${meta.zone}", "distinct_property")], 1)]
)
def test_three_copies_on_two_nodes_of_one_zone(rules, bound):
    subject = job(group(Count=3, Constraints=rules))
    scheduler = scheduler_with([node(), node(node_id="2" * 36)], subject)
    for number in range(3):
        scheduler.apply(copy_pod(subject, subject["TaskGroups"][0], number, 1))
    assert sum(hasattr(each, "node") for each in scheduler.schedule()) == bound


def test_reserved_cores_and_devices_are_held_in_every_phase():
    gpu = {"Vendor": "nvidia", "Type": "gpu", "Name": "T4", "DeviceIDs": ["a"]}
    cpu = {"CpuShares": 200, "ReservedCores": [0]}
    each = {"Cpu": cpu, "Memory": {"MemoryMB": 32}, "Devices": [gpu]}
    resources = {
        "Shared": {"DiskMB": 300},
        "Tasks": {"init": each, "main": each},
        "TaskLifecycles": {"init": {"Hook": "prestart", "Sidecar": False}, "main": None},
    }
    held = held_by(allocation(AllocatedResources=resources)).amounts
    assert (held["cpu"], held["device/gpu"], held["memory"]) == (400, 2, 32)


def test_an_allocation_and_the_one_that_it_follows_hold_the_larger_room_of_the_two():
    subject, small = job(), allocation()
    small["AllocatedResources"]["Tasks"]["task"] = {
        "Cpu": {"CpuShares": 1},
        "Memory": {"MemoryMB": 64},
    }
    pod = copy_pod(subject, subject["TaskGroups"][0], 0, 1, [small, allocation(desired="stop")])
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    assert (requests["cpu"], requests["memory"]) == ("900m", "64Mi")


def test_an_unmanaged_allocation_is_no_victim_and_uses_no_quota():
    config = {"preemption": {"criticalPriority": 1, "nonPreemptibleQuota": {"*": {"cpu": "100m"}}}}
    subject = job(Priority=100, Meta={"moorage_preemption_policy": "NonPreemptible"})
    scheduler = scheduler_with([node()], subject, config)
    scheduler.apply(unmanaged_pod(allocation()))
    scheduler.apply(pod_of(subject))
    assert [each.reasons for each in scheduler.schedule()] == [{"Insufficient cpu": 1}]
    scheduler.apply(node_object(node("n2", "2" * 36)))
    assert [each.node for each in scheduler.schedule()] == ["n2-22222222"]


@pytest.mark.parametrize("occupant", ["batch", "service", "unmanaged"])
def test_a_hold_waits_only_for_a_batch_job_that_moorage_placed(occupant):
    other, subject = job(ID="other", Type=occupant), job()
    running = copy_pod(other, other["TaskGroups"][0], 0, 1, [allocation()])
    scheduler = scheduler_with([node()], subject, {"holds": {"after": "1m"}})
    scheduler.apply({"type": "BOOKMARK", "time": "2027-01-05T10:00:00Z"})
    scheduler.apply(unmanaged_pod(allocation()) if occupant == "unmanaged" else running)
    scheduler.apply(pod_of(subject))
    scheduler.schedule()
    scheduler.apply({"type": "BOOKMARK", "time": "2027-01-05T10:01:00Z"})
    held = [type(each) for each in scheduler.schedule()]
    assert held == ([moorage.Hold] if occupant == "batch" else [])


def test_nothing_of_a_task_but_its_needs_is_sent():
    assert "hunter2" not in str(pod_of(job()))


def test_pod_names_do_not_collide():
    names = [("a.b", "c"), ("a", "b.c"), ("a", "b%2Ec"), ("a", "b:2"), ("a", "b", 1)]
    assert len({pod_name(*each) for each in names}) == len(names)
