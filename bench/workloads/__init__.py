"""A workload is given a peer that has not been started, on an empty store."""
