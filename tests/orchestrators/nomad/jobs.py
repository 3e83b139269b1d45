"""Jobs as users write them."""

HAND_OVER = 'constraint {\n attribute = "${node.unique.id}"\n value = "moorage"\n}'
NO_DEPLOYMENT = "update { max_parallel = 0 }"  # Nomad scales no job during a deployment


def constraint(attribute, operator, value):
    fields = f'attribute = "${{{attribute}}}"\n operator = "{operator}"\n value = "{value}"'
    return f"constraint {{\n {fields}\n}}"


def in_zone(zone):
    return constraint("meta.zone", "=", zone)


def on_node(node_id):
    return constraint("node.unique.id", "=", node_id)


def update(max_parallel, healthy_s=1):
    return f'update {{\n max_parallel = {max_parallel}\n min_healthy_time = "{healthy_s}s"\n}}'


def reschedule(attempts=None):
    """With the shortest delay that Nomad allows."""
    limit = (
        "" if attempts is None else f'attempts = {attempts}\n interval = "1h"\n unlimited = false'
    )
    return f'reschedule {{\n delay = "5s"\n delay_function = "constant"\n {limit}\n}}'


def task(name="task", *, cpu=100, script="exec sleep 600", command="/bin/sh", extra=""):
    return f"""
      task "{name}" {{
        {extra}
        driver = "raw_exec"
        config {{
          command = "{command}"
          args = ["-c", "{script}"]
        }}
        resources {{
          cpu = {cpu}
          memory = 32
        }}
      }}"""


def group(name="main", *, extra="", **task_fields):
    return f"""
    group "{name}" {{
      {extra}
      restart {{ attempts = 0 }}
      {task(**task_fields)}
    }}"""


def job(name, *parts, ours=True):
    return "\n".join([f'job "{name}" {{', HAND_OVER if ours else "", *parts, "}"])
