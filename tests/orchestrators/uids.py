"""The rule that every adapter keeps: a pod's uid that has ended is never sent again."""


def reused_uids(events):
    """What is wrong with each event that brings back a uid, or has a finished one go on."""
    latest, ended, finished, faults = {}, {}, set(), []
    for position, event in enumerate(events):
        subject = event.get("object") or {}
        if subject.get("kind") != "Pod" or event["type"] not in ("ADDED", "MODIFIED", "DELETED"):
            continue
        meta = subject["metadata"]
        name, uid = f"{meta.get('namespace', 'default')}/{meta['name']}", meta.get("uid", "")
        if event["type"] == "DELETED":
            uid = uid or latest.get(name, "")
            ended.setdefault((name, uid), f"deleted by event {position}")
            if latest.get(name) == uid:
                del latest[name]
        elif uid and (name, uid) in ended:
            faults.append(f"event {position}: {name} has uid {uid}, {ended[name, uid]}")
        elif uid:
            if latest.get(name, uid) != uid:
                ended[name, latest[name]] = f"replaced by event {position}"
            latest[name] = uid
            if (subject.get("status") or {}).get("phase") in ("Succeeded", "Failed"):
                finished.add((name, uid))
            elif (name, uid) in finished:
                faults.append(f"event {position}: {name} has uid {uid}, which had finished")
    return faults
