"""How many cores this process may use."""

import functools

import loky

# Unlike the machine's count, it heeds the limits of a container or of a cluster's job.
cores = functools.cache(loky.cpu_count)
