"""What an adapter's probes say while it is cut off."""

from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from tests.orchestrators.kubernetes_objects import node, pod


def test_it_is_alive_and_not_ready_until_it_has_synced_again(kube, proxy, pool_for):
    def get(path):
        with urlopen(f"http://{moorage.adapter.http()}{path}") as answer:
            return answer.read().decode()

    with pool_for(proxy.kubeconfig, "--http", "127.0.0.1:0") as moorage:
        kube.create(node("n"))
        moorage.start_adapter()
        assert get("/readyz") == "synced\n"

        proxy.throttle(".", status=401)
        kube.create(pod("a"))
        moorage.until_logged("syncing again")
        with pytest.raises(HTTPError, match="503"):
            get("/readyz")
        assert get("/healthz") == "ok\n"
        assert f'moorage_adapter_synced{{pool="{moorage.pool}"}} 0' in get("/metrics")

        proxy.lift()
        moorage.until(lambda: kube.node_of("a"))
        assert get("/readyz") == "synced\n"
