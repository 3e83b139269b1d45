"""Values and their arithmetic, which know nothing of a cluster: selectors, requests, time."""
