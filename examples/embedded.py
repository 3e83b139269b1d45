"""The scheduler inside your own program: no server, no Kafka, no database.

python examples/embedded.py
"""

import moorage


def node(name, cpu):
    return {"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": {"cpu": cpu}}}


def pod(name, cpu, priority=0):
    spec = {"priority": priority, "resources": {"requests": {"cpu": cpu}}}
    return {"kind": "Pod", "metadata": {"name": name}, "spec": spec}


def settle(scheduler):
    """Carry out decisions until there are no more."""
    while decisions := scheduler.schedule():
        for decision in decisions:
            match decision:
                case moorage.Bind():
                    print(f"start {decision.pod} on {decision.node}")
                case moorage.Preempt():
                    for victim in decision.victims:
                        print(f"stop {victim.pod} for {decision.pod}")
                        namespace, _, name = victim.pod.partition("/")
                        gone = {"kind": "Pod", "metadata": {"namespace": namespace, "name": name}}
                        scheduler.apply({"type": "DELETED", "object": gone})
                case moorage.Hold():
                    print(f"{decision.pod} waits, and {decision.node} is held for it")
                case moorage.Unschedulable():
                    print(f"{decision.pod} waits: {decision.message}")


scheduler = moorage.Scheduler()
for each in (node("small", 2), node("large", 4), pod("batch", 4), pod("web", 1), pod("huge", 8)):
    scheduler.apply(each)
settle(scheduler)

urgent = pod("urgent", 3, priority=100)
print("in the way of urgent:", scheduler.explain(urgent)["infeasible"])
scheduler.apply(urgent)
settle(scheduler)
