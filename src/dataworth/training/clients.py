"""The `cluster=` choices. Each gives a Dask client for the length of a job, or None."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dataworth.errors import InputError, first_line
from dataworth.settings import Count, Positive


@contextmanager
def none(device: str) -> Iterator[None]:
    yield None


@contextmanager
def local(workers: Count | None, device: str) -> Iterator[Any]:
    """Worker processes on this machine, for a learner that trains on `device`.

    Dask runs whatever it is sent, so everything listens on loopback alone.
    """
    distributed = _distributed()
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.CRITICAL,
        memory_limit=0,
    ) as cluster:
        usual = cluster.new_spec
        for worker, env in enumerate(worker_environments(workers, device)):
            cluster.worker_spec[worker] = usual | {"options": usual["options"] | {"env": env}}
        cluster.scale(len(cluster.worker_spec))
        with _connected(cluster, timeout=30) as client:
            yield client


def worker_environments(workers: int | None, device: str) -> list[dict[str, str]]:
    """By default a worker for each core, for each GPU under `cuda`, or one under `cuda:N`."""
    import torch

    if device != "cuda":  # these see the GPUs as this process does, so N means the same to them
        return [{} for _ in range(workers or (torch.get_num_threads() if device == "cpu" else 1))]
    count = torch.cuda.device_count()
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return [{"CUDA_VISIBLE_DEVICES": gpus[worker % count]} for worker in range(workers or count)]


@contextmanager
def dask(
    address: str | None,
    timeout: Positive,
    tls_ca_file: str | None,
    tls_client_cert: str | None,
    tls_client_key: str | None,
    device: str,
) -> Iterator[Any]:
    """A scheduler that the user started. TLS settings left null come from Dask's own config."""
    if address is None:
        raise InputError("cluster=dask needs a scheduler: add cluster.address=tcp://HOST:PORT.")
    files = {"tls_ca_file": tls_ca_file, "tls_client_cert": tls_client_cert}
    given = {k: v for k, v in (files | {"tls_client_key": tls_client_key}).items() if v}
    security = _distributed().Security(**given, require_encryption=True) if given else None
    with _connected(address, timeout, security=security) as client:
        yield client


@contextmanager
def _connected(address: Any, timeout: float, **options: Any) -> Iterator[Any]:
    try:
        client = _distributed().Client(address, timeout=timeout, set_as_default=False, **options)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at cluster.address={address} ({first_line(error)}): "
            "start one there, or check the address and the TLS settings."
        ) from error
    try:
        yield client
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.close(timeout=2)


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            'A cluster needs Dask: run pip install ".[cluster]" in the dataworth checkout.'
        ) from error
    for name in ("distributed", "tornado"):  # our one line says what went wrong
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return distributed
